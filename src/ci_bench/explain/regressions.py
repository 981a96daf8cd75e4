"""Saying why the worst regressions of a paired check are slower."""

from collections.abc import Sequence
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.explain.explanation import explain
from ci_bench.explain.profiling import Profiles, profile_trials
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.session import Sides
from ci_bench.model.comparison import Row
from ci_bench.model.record import Caveat, caveats_naming
from ci_bench.worker.backends import BACKENDS

_FAILED = "There is no explanation, since profiling failed: {}."


def explain_worst(
    rows: list[Row], trials: Sequence[CaseState], sides: Sides, project: Project
) -> tuple[list[Row], list[Caveat]]:
    """Whatever goes wrong here, the verdicts stand."""
    by_key = {trial.head.key: trial for trial in trials}
    worst = {by_key[row.key]: row for row in _worst_first(rows)[: project.settings.explain]}
    if not worst:
        return rows, []
    traces, caveats = _traces_folder(project)
    try:
        profiles = profile_trials(sides, list(worst), traces)
    except Exception as error:
        profiles = dict.fromkeys(worst, _in_words(error))
    explained, failures = {}, []
    for trial, found in profiles.items():
        row = worst[trial]
        outcome = _explained(row, found) if isinstance(found, Profiles) else found
        if isinstance(outcome, Row):
            explained[row.key] = outcome
        else:
            failures.append(f"{row.case.title} on {row.backend} ({outcome})")
    caveats += caveats_naming("profile", _FAILED, failures)
    return [explained.get(row.key, row) for row in rows], caveats


def _worst_first(rows: Sequence[Row]) -> list[Row]:
    """The cases of one benchmark mostly share a cause, so each benchmark's worst comes first."""
    slower = sorted((row for row in rows if row.verdict == "slower"), key=lambda row: -row.cost)
    leaders = {(row.case.file, row.case.benchmark): row.key for row in reversed(slower)}
    return sorted(slower, key=lambda row: row.key not in leaders.values())


def _traces_folder(project: Project) -> tuple[Path | None, list[Caveat]]:
    if project.settings.traces is None:
        return None, []
    folder = project.home / project.settings.traces
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        message = f"No trace was saved, since their folder cannot be made: {error.strerror}."
        return None, [Caveat(kind="profile", message=message)]
    return folder, []


def _explained(row: Row, profiles: Profiles) -> Row | str:
    """A text says how it failed."""
    try:
        found = explain(profiles.base, profiles.head, row.cost, on_gpu=BACKENDS[row.backend].on_gpu)
    except Exception as error:
        return _in_words(error)
    explanation = found.model_copy(update={"traces": profiles.traces})
    return row.model_copy(update={"explanation": explanation})


def _in_words(error: Exception) -> str:
    return str(error) or type(error).__name__
