"""Saying why the worst regressions of a paired check are slower."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.explain.explanation import explain
from ci_bench.explain.profiling import Profiles, profile_cases
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.session import Session
from ci_bench.model.comparison import Row
from ci_bench.model.record import Caveat, caveats_naming
from ci_bench.worker.backends import BACKENDS

_FAILED = "There is no explanation, since profiling failed: {}."


def explain_worst(
    session: Session, states: Sequence[CaseState], rows: list[Row]
) -> tuple[list[Row], list[Caveat]]:
    """Add explanations to the worst rows. Whatever goes wrong here, the verdicts stand."""
    project, by_key = session.pool.project, {state.head.key: state for state in states}
    # A case that gives its own number is never calibrated, and its call is not what was measured.
    timed = [row for row in rows if row.key in by_key and by_key[row.key].calls]
    worst = {by_key[row.key]: row for row in _worst_first(timed)[: project.settings.explain]}
    if not worst:
        return rows, []
    traces, caveats = _traces_folder(project)
    profiles: Mapping[CaseState, Profiles | Exception]
    try:
        profiles = profile_cases(session, list(worst), traces)
    except Exception as error:
        profiles = dict.fromkeys(worst, error)
    explained, failures = {}, []
    for state, found in profiles.items():
        try:
            explained[state.head.key] = _explained(worst[state], found)
        except Exception as error:
            failures.append(f"{state.label} ({str(error) or type(error).__name__})")
    caveats += caveats_naming("profile", _FAILED, failures)
    return [explained.get(row.key, row) for row in rows], caveats


def _worst_first(rows: Sequence[Row]) -> list[Row]:
    """Put each benchmark's worst row first, since its other cases mostly share the cause."""
    paired = (row for row in rows if row.verdict == "slower" and row.method == "paired")
    warm = (row for row in paired if not row.case.cold)  # A profile would need many more compiles.
    slower = sorted(warm, key=lambda row: -row.cost)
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


def _explained(row: Row, profiles: Profiles | Exception) -> Row:
    if isinstance(profiles, Exception):
        raise profiles
    on_gpu = BACKENDS[row.backend].on_gpu
    found = explain(profiles.base, profiles.head, row.cost, row.base_value, on_gpu=on_gpu)
    explanation = found.model_copy(update={"traces": profiles.traces})
    return row.model_copy(update={"explanation": explanation})
