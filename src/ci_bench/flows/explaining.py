"""Saying why the worst regressions of a paired check are slower."""

from collections.abc import Sequence
from pathlib import Path

from ci_bench.backends.catalogue import BACKENDS
from ci_bench.config.project import Project
from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.explain.explanation import explain
from ci_bench.measure.profiling import Profiles, Sides, profile_trials
from ci_bench.measure.timing.trial import Trial
from ci_bench.results.comparison import Row
from ci_bench.results.run import Caveat
from ci_bench.results.wording import caveats_naming

_FAILED = "There is no explanation, since profiling failed: {}."


def explain_worst(
    rows: list[Row], trials: Sequence[Trial], sides: Sides, project: Project
) -> tuple[list[Row], list[Caveat]]:
    """Whatever goes wrong here, the verdicts stand."""
    by_key = {trial.head.key: trial for trial in trials}
    worst = {by_key[row.key]: row for row in _worst_first(rows)[: project.settings.explain]}
    if not worst:
        return rows, []
    traces, caveats = _traces_folder(project)
    try:
        profiles = profile_trials(sides, list(worst), traces)
    except (InfrastructureError, UsageError, OSError, ValueError) as error:
        profiles = dict.fromkeys(worst, str(error))
    explained = {
        worst[trial].key: _explained(worst[trial], found)
        for trial, found in profiles.items()
        if isinstance(found, Profiles)
    }
    failures = (
        f"{trial.head.case.title} on {trial.head.backend} ({found})"
        for trial, found in profiles.items()
        if isinstance(found, str)
    )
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


def _explained(row: Row, profiles: Profiles) -> Row:
    found = explain(profiles.base, profiles.head, row.cost, on_gpu=BACKENDS[row.backend].on_gpu)
    explanation = found.model_copy(update={"traces": profiles.traces})
    return row.model_copy(update={"explanation": explanation})
