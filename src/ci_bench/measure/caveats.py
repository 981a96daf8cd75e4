"""What the reader should know of how a run was measured."""

import statistics
from collections.abc import Sequence
from pathlib import PurePosixPath

from ci_bench.judge.footprint import is_slower_start
from ci_bench.judge.sequential import matched_processes
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.survey import Survey
from ci_bench.model.comparison import UNJUDGED
from ci_bench.model.record import Caveat, caveats_naming, name_some
from ci_bench.model.run import Measurement
from ci_bench.worker.kinds.protocol import Kind


def measuring_caveats(
    states: Sequence[CaseState],
    unsettled: Sequence[CaseState],
    found: Survey,
    budget: float,
    missed_variables: Sequence[str],
) -> list[Caveat]:
    single_use = [state for state in states if state.single_use]
    advice = "".join(f" {kind.single_use_advice}".rstrip() for kind in _kinds(single_use))
    return [
        *_about_clocks(states),
        *_about_devices(states),
        *(Caveat(kind="device", message=note) for note in found.devices.notes),
        *(caveat for program in found.inventory.programs for caveat in program.caveats),
        *caveats_naming(
            "budget",
            f"The budget of {budget:g} s ended before these had all their workers: {{}}.",
            # A paired case either has its verdict by now, or says in its row what it lacks.
            (one.head.case.title for one in unsettled if not (one.paired or one.unconfirmed)),
        ),
        *caveats_naming(
            "budget",
            "There was no time to confirm these failures, or to trace them to one side: {}.",
            (
                f"{state.label} ({state.unconfirmed.failure.message})"
                for state in states
                if state.unconfirmed and state.unconfirmed.failure
            ),
        ),
        *caveats_naming(
            "benchmark",
            "The benchmarks looked for {}, which ci-bench withholds as a possible secret. To pass "
            "a variable on, give it a name that neither ends in TOKEN nor starts with INPUT_.",
            missed_variables,
        ),
        *caveats_naming(
            "benchmark",
            "No slower than an empty call, so doing no work: {}.",
            (one.head.case.title for one in states if one.head.did_no_work and not one.single_use),
        ),
        *caveats_naming(
            "benchmark",
            "A repeated call does far less than the first, so only first calls can be judged, and "
            "only in pairs: {}." + advice,
            (state.head.case.title for state in single_use),
        ),
        *caveats_naming(
            "benchmark",
            "The first call does work that later calls skip, as with a cache or a used-up input, "
            "so first calls in fresh workers are judged closely too: {}. To time that work in "
            "every call, undo it in a reset or a setup.",
            (state.head.case.title for state in states if state.head.works_once),
        ),
        *caveats_naming(
            "benchmark",
            "A returned iterator seemed endless, so only its first items are timed: {}. "
            "Choose how many with itertools.islice.",
            (f"{one.head.case.title} ({one.most_items:,})" for one in states if one.most_items),
        ),
        *caveats_naming(
            "benchmark",
            "Every call returns the same iterator, so it is not run: {}. "
            "If its items are the work, take them in the call.",
            (state.head.case.title for state in states if state.reuses_iterator),
        ),
        *caveats_naming(
            "device",
            "The GPU's clock fell more often than the measuring could be repeated, so times may be "
            "longer than usual: {}.",
            (state.head.case.title for state in states if state.throttled),
        ),
        *_unchecked(states),
        *_unreadable(states),
        *caveats_naming(
            "benchmark",
            "No benchmark is declared in {}.",
            (file for file, one in found.inventory.listings.items() if not (one.cases or one.stop)),
        ),
        *caveats_naming(
            "flaky",
            "Fails in some workers and passes in others: {}.",
            (
                f"{state.label} ({attempts.failures[0].message})"
                for state in states
                for attempts in (state.head_attempts, state.base_attempts)
                if attempts.passed and attempts.failures
            ),
        ),
        *caveats_naming(
            "flaky",
            "Passed, but then failed on head when set up again in the same worker: {}.",
            (
                f"{state.label} ({state.second_set_up.message})"
                for state in states
                if state.second_set_up
            ),
        ),
    ]


def interruption_caveat(unmeasured: int, cases: int) -> Caveat:
    lost = f"{unmeasured} of its {cases} cases were not measured" if unmeasured else ""
    short = f"{', and others' if unmeasured else 'its cases'} may have fewer samples than usual"
    return Caveat(kind="interrupted", message=f"The run was interrupted: {lost}{short}.")


def _kinds(states: Sequence[CaseState]) -> list[Kind]:
    return list(dict.fromkeys(state.listing.suite.kind for state in states if state.listing))


def _about_clocks(states: Sequence[CaseState]) -> list[Caveat]:
    sentences = (
        f"On {state.head.backend}, no {'time' if state.device.clock_fault else 'device time'} is "
        f"judged, since {fault}. Run ci-bench doctor there."
        for state in states
        if (fault := state.device.clock_fault or state.device.tracer_fault)
    )
    return [Caveat(kind="device", message=one) for one in dict.fromkeys(sentences)]


def _about_devices(states: Sequence[CaseState]) -> list[Caveat]:
    titles: dict[str, list[str]] = {}
    for state in states:
        for sentence in (one for process in state.head.processes for one in process.device_caveats):
            titles.setdefault(sentence, []).append(state.head.case.title)
    return [one for text, names in titles.items() for one in caveats_naming("device", text, names)]


def _unchecked(states: Sequence[CaseState]) -> list[Caveat]:
    titles: dict[str, list[str]] = {}
    for state in states:
        if state.runs and state.unchecked is not None:
            title = state.label
            titles.setdefault(state.unchecked, []).append(title)
    return [
        Caveat(kind="unchecked", message=f"Results were not checked ({why}): {name_some(names)}.")
        for why, names in titles.items()
    ]


def _unreadable(states: Sequence[CaseState]) -> list[Caveat]:
    sentences = {
        "output": "Outputs were not compared, since reading them failed: {}.",
        "memory": "Peak memory is missing, since measuring it failed: {}.",
    }
    failures = [
        (subject, f"{state.label} ({why})")
        for state in states
        if state.runs
        for subject, why in state.unreadable.items()
    ]
    return [
        caveat
        for subject, sentence in sentences.items()
        for caveat in caveats_naming(UNJUDGED, sentence, (n for s, n in failures if s == subject))
    ]


def pairing_caveats(
    states: Sequence[CaseState],
    helpers: Sequence[str],
    unjudged_pins: Sequence[str],
    changed: Sequence[str],
) -> list[Caveat]:
    """`helpers` are the changed files, other than benchmark files, that base got from head."""
    paired = [state for state in states if state.runs and state.paired]
    runner_files = {name for kind in _kinds(paired) for name in kind.settings_files}
    edited = [
        state
        for state in paired
        if state.base and state.base.case.source_hash != state.head.case.source_hash
    ]
    kept = [one for one in edited if one.version == "head" and one.base and one.base.own_version]
    return [
        *caveats_naming(
            "benchmark",
            "This change edits the benchmark code of {}; both sides ran the new version.",
            (one.head.case.benchmark for one in edited if one.base and not one.base.own_version),
        ),
        *caveats_naming(
            "benchmark",
            "This change edits the benchmark code of {}, which shares a file with the code that it "
            "measures. Base ran its own version; the work may differ.",
            (state.head.case.benchmark for state in kept),
        ),
        *caveats_naming(
            "benchmark",
            "The new version of {} does not run on base, which ran its own; the work may differ.",
            (state.head.case.benchmark for state in edited if state.version == "own"),
        ),
        *caveats_naming(
            "device",
            "Two workers do not fit in memory for {}, so whole processes took turns.",
            (
                state.head.case.title
                for state in paired
                if state.one_at_a_time
                and not (state.collision or state.device.is_exclusive or state.needs_fresh_process)
            ),
        ),
        *caveats_naming(
            "device",
            "The GPU is in exclusive mode, so on {} whole processes took turns, which is less "
            "exact.",
            (state.head.backend for state in paired if state.device.is_exclusive),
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
            (path for path in changed if PurePosixPath(path).name in runner_files),
        ),
        *caveats_naming(
            UNJUDGED,
            "Head leaves a thread or a child process working between calls, and base does not: {}. "
            "What the calls hand to it is not timed, unless they wait for it or return its future.",
            (
                state.head.case.title
                for state in paired
                if _has_busy_thread(state.head) and not _has_busy_thread(state.base)
            ),
        ),
        *caveats_naming(
            "benchmark",
            "The sides have different laps in {}. Only those that both have were timed, and the "
            "time of any other counts to the next phase.",
            (state.head.case.title for state in paired if state.kept_laps is not None),
        ),
        *caveats_naming(
            "benchmark",
            "Setting up takes longer, which fails nothing: {}.",
            _slower_set_ups(paired),
        ),
        *caveats_naming(
            "benchmark",
            "Base skips {}, so there is nothing to compare with.",
            (
                state.head.case.title
                for state in states
                if state.runs and state.base and state.base.skipped is not None
            ),
        ),
    ]


def _has_busy_thread(side: Measurement | None) -> bool:
    return bool(side and any(process.has_busy_thread for process in side.processes))


def _slower_set_ups(states: Sequence[CaseState]) -> list[str]:
    """Name the cases whose set-up is slower, or else their file.

    What cases share is paid for by whichever comes first, so only a file's total shows it.
    """
    files: dict[str, list[CaseState]] = {}
    for state in states:
        if state.version == "head":
            files.setdefault(state.head.case.file, []).append(state)
    names: list[str] = []
    for file, cases in files.items():
        alone = [name for one in cases if (name := _slower_set_up(one.head.case.title, [one]))]
        names += alone or filter(None, [_slower_set_up(file, cases)])
    return names


def _slower_set_up(name: str, states: Sequence[CaseState]) -> str | None:
    totals: dict[int | None, tuple[float, float]] = {}
    for state in states:
        for old, new in matched_processes(state.base, state.head) if state.base else ():
            before, after = totals.get(new.pair, (0.0, 0.0))
            totals[new.pair] = before + (old.set_up_seconds or 0), after + (new.set_up_seconds or 0)
    pairs = list(totals.values())
    if not is_slower_start(pairs):
        return None
    before, after = (statistics.median(side) for side in zip(*pairs, strict=True))
    return f"{name} ({before:.2f} s to {after:.2f} s)"


def possible_helper_caveats(
    states: Sequence[CaseState], paths: Sequence[str], threshold: float
) -> list[Caveat]:
    """Warn only where head seems worse. Otherwise every change to a flat project would get this."""
    if not (paths and any(_seems_worse(state, threshold) for state in states)):
        return []
    return caveats_naming(
        "benchmark",
        "This change edits {}, beside the benchmarks or a conftest, and that was judged as library "
        "code. If it is a helper or data, move it into tests/ there: both sides then share it.",
        paths,
    )


def _seems_worse(state: CaseState, threshold: float) -> bool:
    if state.base is None or not state.paired:
        return False
    before, after = state.base.median(), state.head.median()
    return bool(state.head.error or (before and after and after > before * (1 + threshold)))
