"""Getting evidence for an error: see it again alone in a fresh worker, and see base pass."""

from collections.abc import Callable

from ci_bench.measure.trial import Trial, Version
from ci_bench.measure.worker import Stop

Solo = Callable[[Trial, Version | None], Stop | None]
"""Runs a case alone in a fresh worker: head's for None, else base's with that version."""

_BASE_TRIES_AGAINST_A_FLAKY_HEAD = 4


def triage(
    trial: Trial, on_head: Stop | None, on_base: Stop | None, solo: Solo, *, files_differ: bool
) -> None:
    """`files_differ`: base's own benchmark files are not head's."""
    has_own_version = files_differ and trial.base_has_case
    if on_head is None:
        assert on_base
        _triage_base(trial, on_base, solo, has_own_version)
        return
    flaky = bool(trial.head.processes) or trial.alone
    confirmed = _confirm(trial, on_head, lambda: solo(trial, None))
    if confirmed is None:
        if not (trial.one_at_a_time and _may_be_memory(on_head)):  # That was our second worker.
            trial.update_head(passing_failure=on_head.failure)
        return
    trial.stop_head(confirmed)
    if not trial.paired:
        return
    if not trial.base_has_case:
        trial.base = None
        return
    if on_head.skipped is not None and not files_differ and on_base == on_head:
        trial.stop_base(on_head)
        return
    # Base's own benchmark, or a pull request could pass off what it broke there as known.
    tries = _BASE_TRIES_AGAINST_A_FLAKY_HEAD if flaky else 1
    if stop := next(filter(None, (solo(trial, "own") for _ in range(tries))), None):
        trial.stop_base(stop)


def _triage_base(trial: Trial, stop: Stop, solo: Solo, has_own_version: bool) -> None:
    confirmed = _confirm(trial, stop, lambda: solo(trial, trial.version))
    if confirmed is None:
        return
    if has_own_version and trial.version == "head":
        confirmed = solo(trial, "own")
        if confirmed is None:
            trial.use_own_version()
            return
    trial.stop_base(confirmed)


def _confirm(trial: Trial, stop: Stop, again: Callable[[], Stop | None]) -> Stop | None:
    """None where it did not come back. The trial then runs on, with fewer ways to be disturbed."""
    if stop.failure is None:
        return stop
    crowded = trial.paired and not trial.one_at_a_time and _may_be_memory(stop)
    if trial.alone and not crowded:
        return stop
    if confirmed := again():
        return confirmed
    trial.alone = True
    trial.one_at_a_time |= crowded
    return None


def _may_be_memory(stop: Stop) -> bool:
    return bool(stop.failure and (stop.failure.kind == "oom" or "SIGKILL" in stop.failure.message))
