"""What the reader should know of how a run was measured."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.survey import Survey
from ci_bench.model.record import Caveat, caveats_naming, name_some


def measuring_caveats(
    trials: Sequence[CaseState], unsettled: Sequence[CaseState], found: Survey, budget: float
) -> list[Caveat]:
    return [
        *(Caveat(kind="device", message=note) for note in found.devices.notes),
        *caveats_naming(
            "budget",
            f"The budget of {budget:g} s ended before these were settled: {{}}.",
            (trial.head.case.title for trial in unsettled),
        ),
        *caveats_naming(
            "benchmark",
            "No slower than an empty call, so doing no work: {}.",
            (one.head.case.title for one in trials if one.head.did_no_work and not one.single_use),
        ),
        *caveats_naming(
            "benchmark",
            "A repeated call does far less than the first, so only first calls can be judged, and "
            "only in pairs: {}. With a setup, pedantic gives sharper results.",
            (trial.head.case.title for trial in trials if trial.single_use),
        ),
        *_unchecked(trials),
        *_unreadable(trials),
        *caveats_naming(
            "benchmark",
            "No benchmark is declared in {}.",
            (file for file, one in found.inventory.listings.items() if not (one.cases or one.stop)),
        ),
        *caveats_naming(
            "flaky",
            "Fails in some workers and passes in others: {}.",
            (
                f"{trial.head.case.title} on {trial.head.backend} ({record.failures[0].message})"
                for trial in trials
                for record in (trial.head_record, trial.base_record)
                if record.passed and record.failures
            ),
        ),
        *caveats_naming(
            "flaky",
            "Passed, but then failed on head when set up again in the same worker: {}.",
            (
                f"{trial.head.case.title} on {trial.head.backend} ({trial.second_set_up.message})"
                for trial in trials
                if trial.second_set_up
            ),
        ),
    ]


def interruption_caveat(unmeasured: int, cases: int) -> Caveat:
    lost = f"{unmeasured} of its {cases} cases were not measured" if unmeasured else ""
    short = f"{', and others' if unmeasured else 'its cases'} may have fewer samples than usual"
    return Caveat(kind="interrupted", message=f"The run was interrupted: {lost}{short}.")


def _unchecked(trials: Sequence[CaseState]) -> list[Caveat]:
    titles: dict[str, list[str]] = {}
    for trial in trials:
        if trial.runs and trial.unchecked is not None:
            title = f"{trial.head.case.title} on {trial.head.backend}"
            titles.setdefault(trial.unchecked, []).append(title)
    return [
        Caveat(kind="unchecked", message=f"Results were not checked ({why}): {name_some(names)}.")
        for why, names in titles.items()
    ]


def _unreadable(trials: Sequence[CaseState]) -> list[Caveat]:
    sentences = {
        "output": "Outputs were not compared, since reading them failed: {}.",
        "memory": "Peak memory is missing, since measuring it failed: {}.",
    }
    failures = [
        (subject, f"{trial.head.case.title} on {trial.head.backend} ({why})")
        for trial in trials
        if trial.runs
        for subject, why in trial.unreadable.items()
    ]
    return [
        caveat
        for subject, sentence in sentences.items()
        for caveat in caveats_naming(
            "unchecked", sentence, (n for s, n in failures if s == subject)
        )
    ]


def pairing_caveats(
    trials: Sequence[CaseState],
    helpers: Sequence[str],
    unjudged_pins: Sequence[str],
    changed: Sequence[str],
) -> list[Caveat]:
    """`helpers` are the changed files, other than benchmark files, that base got from head."""
    paired = [trial for trial in trials if trial.runs and trial.paired]
    has_tests = any(trial.listing.pytest_files for trial in paired)
    edited = [
        trial
        for trial in paired
        if trial.base and trial.base.case.source_hash != trial.head.case.source_hash
    ]
    return [
        *caveats_naming(
            "benchmark",
            "This change edits the benchmark code of {}; both sides ran the new version.",
            (trial.head.case.benchmark for trial in edited if trial.version == "head"),
        ),
        *caveats_naming(
            "benchmark",
            "The new version of {} does not run on base, which ran its own; the work may differ.",
            (trial.head.case.benchmark for trial in edited if trial.version == "own"),
        ),
        *caveats_naming(
            "device",
            "Two workers do not fit in memory for {}, so whole processes took turns.",
            (one.head.case.title for one in paired if one.one_at_a_time and not one.collision),
        ),
        *caveats_naming(
            "benchmark",
            "Whole processes took turns, which is less exact, for what fails only beside another "
            "worker, as with a fixed path, port or lock: {}.",
            (f"{one.head.case.title} ({one.collision.message})" for one in paired if one.collision),
        ),
        *caveats_naming(
            "fingerprint",
            "This change edits {}, but both sides ran in one environment. To judge a change of "
            "dependencies, use the setup and python settings.",
            unjudged_pins,
        ),
        *caveats_naming(
            "benchmark",
            "Both sides ran the new {}: it counts as benchmark code, so its change is not judged.",
            helpers,
        ),
        *caveats_naming(
            "benchmark",
            "This change edits {}. Each side ran with its own, so the work may differ.",
            (path for path in changed if has_tests and PurePosixPath(path).name == "pytest.ini"),
        ),
        *caveats_naming(
            "benchmark",
            "Base skips {}, so there is nothing to compare with.",
            (
                trial.head.case.title
                for trial in trials
                if trial.runs and trial.base and trial.base.skipped is not None
            ),
        ),
    ]


def doubtful_helper_caveats(
    trials: Sequence[CaseState], paths: Sequence[str], threshold: float
) -> list[Caveat]:
    """Only where head seems worse, or every change to a flat project would get it."""
    if not (paths and any(_seems_worse(trial, threshold) for trial in trials)):
        return []
    return caveats_naming(
        "benchmark",
        "This change edits {}, beside the benchmarks or a conftest, and that was judged as library "
        "code. If it is a helper or data, move it into tests/ there: both sides then share it.",
        paths,
    )


def _seems_worse(trial: CaseState, threshold: float) -> bool:
    if trial.base is None or not trial.paired:
        return False
    before, after = trial.base.median(), trial.head.median()
    return bool(trial.head.error or (before and after and after > before * (1 + threshold)))
