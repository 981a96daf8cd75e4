"""Confirming an error: it must show again alone in a fresh worker, and base must pass."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ci_bench.measure.case_state import Attempts, CaseState
from ci_bench.measure.checkout import Version
from ci_bench.measure.worker import Stop, WorkerFailure

_BASE_PASSES = 2
_PASSES_TO_RULE_OUT_FLAKINESS = 20
_FAILURES_TO_SUSPECT_A_COLLISION = 3
_MOST_FAILURES = 8


@dataclass(frozen=True)
class Retries:
    state: CaseState
    run_alone: Callable[[Version | None], Stop | None]
    """Runs the case in a fresh worker: on head for None, or else on base with that version."""
    has_own_version: bool
    """Whether base's own benchmark files differ from head's."""

    def settle(self, on_head: Stop | None, on_base: Stop | None) -> None:
        """Stop the case on a side, or let it run on with fewer ways to be disturbed."""
        if on_head:
            self._head_stopped(on_head, on_base)
        elif on_base:
            self._base_stopped(on_base)

    def _head_stopped(self, stop: Stop, on_base: Stop | None) -> None:
        state, attempts = self.state, self.state.head_attempts
        if stop.failure:
            lasting = self._always_fails(stop.failure, attempts, None)
            if not lasting and len(attempts.failures) < 2:
                return
            if not attempts.failed_alone and not self._head_ever_fails_alone():
                state.take_turns_after(stop.failure)
                return
            stop = Stop(attempts.failures[-1])
        if not state.paired or not state.base_has_case:
            state.stop_head(stop)
            state.base = state.base if state.base_has_case else None
            return
        if stop.skipped is not None and on_base == stop and not self.has_own_version:
            base_stop: Stop | None = stop
        else:
            base_stop = self._try_base(flaky_head=attempts.passed)
        flaky_on_both = attempts.passed and base_stop and base_stop.failure and stop.failure
        if flaky_on_both and len(attempts.failures) < _MOST_FAILURES:
            return
        state.stop_head(stop)
        if base_stop:
            state.stop_base(base_stop)

    def _head_ever_fails_alone(self) -> bool:
        """Try head alone, as base will be, so that it is not blamed for a collision of the two."""
        tries = range(_PASSES_TO_RULE_OUT_FLAKINESS)
        self.state.head_attempts.failed_alone = any(self.run_alone(None) for _ in tries)
        return self.state.head_attempts.failed_alone

    def _try_base(self, *, flaky_head: bool) -> Stop | None:
        """Run base's own benchmark. With head's, a change could pass what it broke as known."""
        attempts = self.state.base_attempts
        if attempts.failures and (self.state.version == "own" or not self.has_own_version):
            return Stop(attempts.failures[-1])
        tries = _PASSES_TO_RULE_OUT_FLAKINESS if flaky_head else _BASE_PASSES
        stop = next(filter(None, (self.run_alone("own") for _ in range(tries))), None)
        if stop and stop.failure:
            attempts.failures.append(stop.failure)
            attempts.failed_alone = True
        return stop

    def _base_stopped(self, stop: Stop) -> None:
        state, attempts = self.state, self.state.base_attempts
        if stop.failure and not self._always_fails(stop.failure, attempts, state.version):
            failures = len(attempts.failures)
            if failures >= _FAILURES_TO_SUSPECT_A_COLLISION and not attempts.failed_alone:
                state.take_turns_after(stop.failure)
            elif failures >= _MOST_FAILURES:
                # Base passes at times, so head has fixed nothing.
                state.stop_base(Stop(stop.failure.model_copy(update={"kind": "unavailable"})))
        elif self.has_own_version and state.base_has_case and state.version == "head":
            state.use_own_version()
        else:
            state.stop_base(stop)

    def _always_fails(
        self, failure: WorkerFailure, attempts: Attempts, version: Version | None
    ) -> bool:
        """Run a side that has failed again, alone, and tell whether it has failed every time."""
        state = self.state
        beside_other_side = state.paired and not state.one_at_a_time
        may_be_crowded = beside_other_side and (failure.kind == "oom" or failure.killed)
        attempts.failed_alone |= not beside_other_side
        state.needs_own_workers = True
        attempts.failures.append(failure)
        for _ in range(1 if failure.kind == "timeout" else 2):
            again = self.run_alone(version)
            if again is None or again.failure is None:
                attempts.passed = True
                if may_be_crowded:  # The other side's worker took the memory.
                    state.one_at_a_time = True
                    attempts.failures.remove(failure)
                break
            attempts.failures.append(again.failure)
            attempts.failed_alone = True
        return not attempts.passed


def share_collision(state: CaseState, others: Iterable[CaseState]) -> None:
    """Apply a proven collision to the cases that failed alike.

    A conftest's lock fails every test, and proving that of each would use up the budget.
    """
    if (collision := state.collision) is None:
        return
    for other in others:
        sides = (
            side for side in (other.head_attempts, other.base_attempts) if not side.failed_alone
        )
        if any(seen.message == collision.message for side in sides for seen in side.failures):
            other.take_turns_after(collision)
