"""Getting evidence for an error: see it again alone in a fresh worker, and see base pass."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ci_bench.measure.case_state import CaseState, TrackRecord, Version
from ci_bench.measure.worker import Stop
from ci_bench.model.run import Failure

Solo = Callable[[Version | None], Stop | None]
"""Runs the case alone in a fresh worker: head's for None, else base's with that version."""

_BASE_PASSES = 2
_PASSES_TO_RULE_OUT_FLAKINESS = 20
_FAILURES_TO_SUSPECT_COMPANY = 3
_MOST_FAILURES = 8


@dataclass(frozen=True)
class Triage:
    trial: CaseState
    solo: Solo
    files_differ: bool
    """Base's own benchmark files are not head's."""

    def settle(self, on_head: Stop | None, on_base: Stop | None) -> None:
        """Either the trial stops on a side, or it runs on with fewer ways to be disturbed."""
        if on_head:
            self._head_stopped(on_head, on_base)
        elif on_base:
            self._base_stopped(on_base)

    def _head_stopped(self, stop: Stop, on_base: Stop | None) -> None:
        trial, record = self.trial, self.trial.head_record
        if stop.failure:
            lasting = self._see_again(stop.failure, record, None)
            if not lasting and len(record.failures) < 2:
                return
            if not record.failed_alone and not self._head_ever_fails_alone():
                trial.take_turns_after(stop.failure)
                return
            stop = Stop(record.failures[-1])
        if not trial.paired or not trial.base_has_case:
            trial.stop_head(stop)
            trial.base = trial.base if trial.base_has_case else None
            return
        if stop.skipped is not None and on_base == stop and not self.files_differ:
            base_stop: Stop | None = stop
        else:
            base_stop = self._try_base(flaky_head=record.passed)
        flaky_on_both = record.passed and base_stop and base_stop.failure and stop.failure
        if flaky_on_both and len(record.failures) < _MOST_FAILURES:
            return
        trial.stop_head(stop)
        if base_stop:
            trial.stop_base(base_stop)

    def _head_ever_fails_alone(self) -> bool:
        """Base will be tried alone, so head must not be blamed for what only company does."""
        tries = range(_PASSES_TO_RULE_OUT_FLAKINESS)
        self.trial.head_record.failed_alone = any(self.solo(None) for _ in tries)
        return self.trial.head_record.failed_alone

    def _try_base(self, *, flaky_head: bool) -> Stop | None:
        """With its own benchmark, or a change could pass off what it broke there as known."""
        failures = self.trial.base_record.failures
        if failures and (self.trial.version == "own" or not self.files_differ):
            return Stop(failures[-1])
        tries = _PASSES_TO_RULE_OUT_FLAKINESS if flaky_head else _BASE_PASSES
        stop = next(filter(None, (self.solo("own") for _ in range(tries))), None)
        if stop and stop.failure:
            failures.append(stop.failure)
            self.trial.base_record.failed_alone = True
        return stop

    def _base_stopped(self, stop: Stop) -> None:
        trial, record = self.trial, self.trial.base_record
        if stop.failure and not self._see_again(stop.failure, record, trial.version):
            if len(record.failures) >= _FAILURES_TO_SUSPECT_COMPANY and not record.failed_alone:
                trial.take_turns_after(stop.failure)
            elif len(record.failures) >= _MOST_FAILURES:
                # It passes at times, so head has fixed nothing.
                trial.stop_base(Stop(stop.failure.model_copy(update={"kind": "unavailable"})))
            return
        if self.files_differ and trial.base_has_case and trial.version == "head":
            trial.use_own_version()
        else:
            trial.stop_base(stop)

    def _see_again(self, failure: Failure, record: TrackRecord, version: Version | None) -> bool:
        """Whether the side has failed every time."""
        trial = self.trial
        in_company = trial.paired and not trial.one_at_a_time
        crowded = in_company and _may_be_memory(failure)
        record.failed_alone |= not in_company
        trial.alone = True
        record.failures.append(failure)
        for _ in range(1 if failure.kind == "timeout" else 2):
            again = self.solo(version)
            if again is None or again.failure is None:
                record.passed = True
                if crowded:  # The other side's worker was to blame.
                    trial.one_at_a_time = True
                    record.failures.remove(failure)
                break
            record.failures.append(again.failure)
            record.failed_alone = True
        return not record.passed


def share_collision(trial: CaseState, others: Iterable[CaseState]) -> None:
    """A conftest's lock fails every test, and proving that of each would use up the budget."""
    if (collision := trial.collision) is None:
        return
    for other in others:
        records = (other.head_record, other.base_record)
        seen = (one for record in records if not record.failed_alone for one in record.failures)
        if any(one.message == collision.message for one in seen):
            other.take_turns_after(collision)


def _may_be_memory(failure: Failure) -> bool:
    return failure.kind == "oom" or "SIGKILL" in failure.message
