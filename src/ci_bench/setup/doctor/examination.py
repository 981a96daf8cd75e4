"""Trying each backend, and timing known work on it with the harness that `check` uses."""

import platform
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from ci_bench import __version__
from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.git.command import git
from ci_bench.judge.rule import FALSE_ALARM_RATE
from ci_bench.judge.sequential import FEWEST_PAIRS, SequentialTest
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.devices.health import device_facts
from ci_bench.measure.interpreter import locate_python
from ci_bench.measure.plan import LONG, SamplingPlan, brief_after
from ci_bench.measure.probing import Devices
from ci_bench.measure.selection import Selection
from ci_bench.measure.session import Session
from ci_bench.measure.worker import WorkerFailure
from ci_bench.model.measures import DEVICE_TIME, WALL_TIME, Measure
from ci_bench.model.run import Failure, Target
from ci_bench.setup.doctor.diagnosis import (
    BackendDiagnosis,
    Diagnosis,
    Fault,
    Timing,
    remedy,
    state_of_doubling,
    without_private_details,
)
from ci_bench.setup.doctor.experiment import (
    BENCHMARK_FILE,
    CASES,
    commit_and_slow_down,
    known_slowdown,
    smallest_slowdown,
    write_trial_project,
)
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.devices.cpu import machine_fingerprint
from ci_bench.worker.frameworks.registry import FRAMEWORKS
from ci_bench.worker.known_work import Trial

_ENOUGH_PAIRS = 8
_MOST_PAIRS = 20
_SECONDS_FOR_EACH_BACKEND = 8
_PATIENCE_WHILE_UNCLEAR = 9
"""A trial without a verdict may take this many times as long. `slower` needs several hash seeds,
and each costs an import of the framework."""
_DEVICE_TIME_REMEDY = (
    "use a build of torch with CUPTI, and run no other profiler beside it; "
    'or set clock = "wall", with which check does without device time'
)


def examine(project: Project) -> Diagnosis:
    """Test the machine on a throwaway project. Only the settings of `project` are used."""
    settings = project.settings
    backends = settings.backend or list(BACKENDS)
    frameworks = sorted({one for name in backends for one in BACKENDS[name].frameworks})
    kept = {name: getattr(settings, name) for name in ("device_id", "fork_server", "l2")}
    python = str(locate_python(settings.python, project.home))
    own_settings = Settings().with_flags(kept | {"backend": backends, "python": python})
    has_git, slowdown = bool(shutil.which("git")), known_slowdown(settings.threshold)
    with tempfile.TemporaryDirectory(prefix="ci-bench-") as scratch:
        root = Path(scratch).resolve() / "project"
        write_trial_project(root, frameworks)
        commit = commit_and_slow_down(root, slowdown) if has_git else None
        with Session(Project(root, root, own_settings), Selection([BENCHMARK_FILE])) as session:
            if commit:
                session.build_base(commit, Settings())
            devices = session.survey().devices
            targets = _targets(backends, devices)
            timed = [one for one in targets if settings.backend or not _is_compiled(one)]
            states = [one for one in session.new_states() if commit and one.head.runs_on in timed]
            states = list(filter(_can_tell, states))
            if commit and any(state.runs for state in states):
                session.measure_pairs(states, _Planner(settings.threshold), [BENCHMARK_FILE])
    # Python is left to each backend, since the workers' may not be ours.
    machine = {name: value for name, value in machine_fingerprint().items() if name != "python"}
    return Diagnosis(
        facts=_software(has_git) | machine,
        backends=[
            diagnosis
            for target in targets
            for diagnosis in _diagnose(target, devices, states, machine, settings)
        ],
        named=bool(settings.backend),
        has_git=has_git,
        threshold=settings.threshold,
        assumed_cases=CASES,
        caveats=[without_private_details(note) for note in devices.notes],
        slowdown=slowdown,
    )


def _can_tell(state: CaseState) -> bool:
    """Tell whether a trial can show anything about its backend that is not known yet."""
    # Only device time can find a hidden kernel, and its launch is nothing to compile.
    can_hide = state.device.has_tracer and not _is_compiled(state.head.runs_on)
    return not state.device.clock_fault and (can_hide or _trial(state) != "hidden")


class _Planner:
    """Plans pairs until each trial has its verdict, or time is up."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._started: float | None = None

    def __call__(self, waiting: Sequence[CaseState]) -> list[SamplingPlan | None]:
        if self._started is None:  # Not before, since the wait for a lock does not count.
            backends = len({state.head.runs_on for state in waiting})
            self._started, self._seconds = time.monotonic(), backends * _SECONDS_FOR_EACH_BACKEND
        elapsed = time.monotonic() - self._started
        return [self._next(one) if self._wants_a_pair(one, elapsed) else None for one in waiting]

    def _next(self, state: CaseState) -> SamplingPlan:
        """Give the test what it asks for, as a check does, or it could never reach its verdict."""
        test = _test(state, self._threshold)
        if _trial(state) == "doubled":  # Only its ratio is read.
            return brief_after(test.pairs)
        need, fresh_seed = test.need(), test.needs_fresh_seed()
        return replace(
            LONG if need == "long" else brief_after(test.pairs),
            fresh_seed=fresh_seed,
            refines=need == "brief" and not fresh_seed and test.only_refines(),
        )

    def _wants_a_pair(self, state: CaseState, elapsed: float) -> bool:
        if not state.paired:
            return False
        test = _test(state, self._threshold)
        if _trial(state) == "doubled":
            states = {state_of_doubling(test.verdict(one)) for one in state.head.sampled_measures}
            enough = FEWEST_PAIRS if states == {"works"} else _ENOUGH_PAIRS
            return test.pairs < (_MOST_PAIRS if "too noisy" in states else enough)
        pairs_for_the_noise = _MOST_PAIRS if elapsed < self._seconds else _ENOUGH_PAIRS
        if _trial(state) == "unchanged" and test.pairs < pairs_for_the_noise:
            return True
        has_time = test.pairs < _ENOUGH_PAIRS or elapsed < _PATIENCE_WHILE_UNCLEAR * self._seconds
        return has_time and test.need() is not None


def _targets(backends: Sequence[str], devices: Devices) -> list[Target]:
    """List what to report. A backend's other frameworks matter only if its main one fails."""
    return [
        Target(name, framework)
        for name in backends
        for framework in BACKENDS[name].frameworks
        if framework == (main := BACKENDS[name].main_framework)
        or Target(name, main) in devices.failures
    ]


def _diagnose(
    target: Target,
    devices: Devices,
    states: Sequence[CaseState],
    machine: dict[str, str],
    settings: Settings,
) -> Iterator[BackendDiagnosis]:
    """Diagnose a backend with its wall time, and then its device time if it has one."""
    backend, framework = target
    own = {_trial(state): state for state in states if state.head.runs_on == target}
    errors = (side.error for state in own.values() for side in (state.head, state.base) if side)
    failure = devices.failures.get(target) or next(filter(None, errors), None)
    fingerprint, traits = devices.fingerprints.get(target, {}), devices.traits_of(target)
    is_main = framework == BACKENDS[backend].main_framework
    yield BackendDiagnosis(
        name=backend if is_main else f"{backend} ({FRAMEWORKS[framework].title})",
        facts={name: value for name, value in fingerprint.items() if name not in machine},
        fault=_fault(backend, framework, failure) if failure else None,
        timing=_timing(own, WALL_TIME, settings.threshold) if own and not failure else None,
        clock_fault=traits.clock_fault,
    )
    if failure or traits.clock_fault or not traits.has_tracer:
        return
    name = f"{backend} ({DEVICE_TIME.name})"
    absences = (state.head.no_device_time for state in own.values())
    if reason := traits.tracer_fault or next((one.reason for one in absences if one), None):
        fault = Fault(without_private_details(reason), _DEVICE_TIME_REMEDY)
        yield BackendDiagnosis(name, {}, replace(fault, harmless=settings.clock == "wall"), None)
    elif own:
        timing = _timing(own, DEVICE_TIME, settings.threshold)
        yield BackendDiagnosis(name, {"l2": settings.l2}, None, timing)


def _fault(backend: str, framework: str, failure: Failure) -> Fault:
    from_worker = failure if isinstance(failure, WorkerFailure) else None
    not_installed = from_worker is not None and from_worker.missing_module == framework
    return Fault(
        reason=without_private_details(failure.message),
        remedy=remedy(backend, failure, from_worker.remedy if from_worker else None),
        harmless=not_installed and len(BACKENDS[backend].frameworks) > 1,
    )


def _timing(own: Mapping[Trial, CaseState], measure: Measure, threshold: float) -> Timing:
    tests = {trial: _test(state, threshold) for trial, state in own.items()}
    unchanged, hidden = tests["unchanged"], tests.get("hidden") if measure == DEVICE_TIME else None
    return Timing(
        seconds=unchanged.head.median(measure),
        doubled=tests["doubled"].verdict(measure),
        unchanged=unchanged.verdict(measure),
        pairs=unchanged.pairs,
        smallest_slowdown=smallest_slowdown(unchanged.base, unchanged.head, threshold, measure),
        slowed=tests["slowed"].verdict(measure),
        hidden=(hidden.verdict(DEVICE_TIME), hidden.verdict(WALL_TIME)) if hidden else None,
    )


def _test(state: CaseState, threshold: float) -> SequentialTest:
    assert state.base, "both sides have every case"
    return SequentialTest(state.base, state.head, threshold, FALSE_ALARM_RATE / CASES)


def _trial(state: CaseState) -> Trial:
    return cast(Trial, state.head.case.params["trial"])


def _is_compiled(target: Target) -> bool:
    return BACKENDS[target.backend].compiled


def _software(has_git: bool) -> dict[str, str]:
    facts = {
        "ci-bench": f"{__version__} on Python {platform.python_version()}",
        "git": git(Path(), "version").removeprefix("git version ") if has_git else "not found",
    }
    return facts | device_facts()
