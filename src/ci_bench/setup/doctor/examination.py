"""Trying each backend, and timing known work on it with the harness that `check` uses."""

import platform
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ci_bench import __version__
from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.git.command import git
from ci_bench.judge.rule import FALSE_ALARM_RATE
from ci_bench.judge.sequential import FEWEST_PAIRS, SequentialTest
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.devices.health import device_facts
from ci_bench.measure.interpreter import locate_python
from ci_bench.measure.plan import BRIEF, SamplingPlan
from ci_bench.measure.probing import Devices
from ci_bench.measure.selection import Selection
from ci_bench.measure.session import Session
from ci_bench.measure.worker import WorkerFailure
from ci_bench.model.comparison import MeasureVerdict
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
    commit_and_double,
    smallest_slowdown,
    write_trial_project,
)
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.devices.cpu import machine_fingerprint
from ci_bench.worker.frameworks.registry import FRAMEWORKS

_ENOUGH_PAIRS = 8
_MOST_PAIRS = 20
_SECONDS_FOR_EACH_BACKEND = 8


def examine(project: Project) -> Diagnosis:
    """Test the machine on a throwaway project. Only the settings of `project` are used."""
    settings = project.settings
    backends = settings.backend or list(BACKENDS)
    frameworks = sorted({one for name in backends for one in BACKENDS[name].frameworks})
    kept = {name: getattr(settings, name) for name in ("device_id", "fork_server")}
    python = str(locate_python(settings.python, project.home))
    own_settings = Settings().with_flags(kept | {"backend": backends, "python": python})
    has_git = bool(shutil.which("git"))
    with tempfile.TemporaryDirectory(prefix="ci-bench-") as scratch:
        root = Path(scratch).resolve() / "project"
        write_trial_project(root, frameworks)
        commit = commit_and_double(root) if has_git else None
        with Session(Project(root, root, own_settings), Selection([BENCHMARK_FILE])) as session:
            if commit:
                session.build_base(commit, Settings())
            devices = session.survey().devices
            targets = _targets(backends, devices)
            timed = [one for one in targets if settings.backend or not _is_compiled(one)]
            states = [one for one in session.new_states() if commit and one.head.runs_on in timed]
            if commit and any(state.runs for state in states):
                session.measure_pairs(states, _Planner(settings.threshold), [BENCHMARK_FILE])
    # Python is left to each backend, since the workers' may not be ours.
    machine = {name: value for name, value in machine_fingerprint().items() if name != "python"}
    return Diagnosis(
        facts=_software(has_git) | machine,
        backends=[_diagnose(one, devices, states, machine, settings.threshold) for one in targets],
        named=bool(settings.backend),
        has_git=has_git,
        threshold=settings.threshold,
        assumed_cases=CASES,
        caveats=[without_private_details(note) for note in devices.notes],
    )


class _Planner:
    """Plans as many pairs as there is time for. Doubled work stops once its ratio is clear."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._deadline: float | None = None

    def __call__(self, waiting: Sequence[CaseState]) -> list[SamplingPlan | None]:
        if self._deadline is None:  # Not before, since the wait for a lock does not count.
            backends = len({state.head.runs_on for state in waiting})
            self._deadline = time.monotonic() + backends * _SECONDS_FOR_EACH_BACKEND
        in_time = time.monotonic() < self._deadline
        return [BRIEF if self._wants_a_pair(state, in_time) else None for state in waiting]

    def _wants_a_pair(self, state: CaseState, in_time: bool) -> bool:
        pairs = len(state.head.processes)
        if not state.paired or pairs >= _MOST_PAIRS:
            return False
        if not _is_doubled(state):
            return in_time or pairs < _ENOUGH_PAIRS
        doubling = state_of_doubling(_verdict(state, self._threshold))
        enough = FEWEST_PAIRS if doubling == "works" else _ENOUGH_PAIRS
        return doubling == "too noisy" or pairs < enough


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
    threshold: float,
) -> BackendDiagnosis:
    backend, framework = target
    own = {_is_doubled(state): state for state in states if state.head.runs_on == target}
    errors = (side.error for state in own.values() for side in (state.head, state.base) if side)
    failure = devices.failures.get(target) or next(filter(None, errors), None)
    fingerprint = devices.fingerprints.get(target, {})
    is_main = framework == BACKENDS[backend].main_framework
    return BackendDiagnosis(
        name=backend if is_main else f"{backend} ({FRAMEWORKS[framework].title})",
        facts={name: value for name, value in fingerprint.items() if name not in machine},
        fault=_fault(backend, framework, failure) if failure else None,
        timing=_timing(own[True], own[False], threshold) if own and not failure else None,
    )


def _fault(backend: str, framework: str, failure: Failure) -> Fault:
    from_worker = failure if isinstance(failure, WorkerFailure) else None
    not_installed = from_worker is not None and from_worker.missing_module == framework
    return Fault(
        reason=without_private_details(failure.message),
        remedy=remedy(backend, failure, from_worker.remedy if from_worker else None),
        harmless=not_installed and len(BACKENDS[backend].frameworks) > 1,
    )


def _timing(doubled: CaseState, unchanged: CaseState, threshold: float) -> Timing:
    assert unchanged.base, "both sides have every case"
    return Timing(
        seconds=unchanged.head.median(),
        doubled=_verdict(doubled, threshold),
        unchanged=_verdict(unchanged, threshold),
        pairs=len(unchanged.head.processes),
        smallest_slowdown=smallest_slowdown(unchanged.base, unchanged.head, threshold),
    )


def _verdict(state: CaseState, threshold: float) -> MeasureVerdict:
    assert state.base, "both sides have every case"
    return SequentialTest(state.base, state.head, threshold, FALSE_ALARM_RATE / CASES).verdict()


def _is_doubled(state: CaseState) -> bool:
    return bool(state.head.case.params["doubled"])


def _is_compiled(target: Target) -> bool:
    return BACKENDS[target.backend].compiled


def _software(has_git: bool) -> dict[str, str]:
    facts = {
        "ci-bench": f"{__version__} on Python {platform.python_version()}",
        "git": git(Path(), "version").removeprefix("git version ") if has_git else "not found",
    }
    return facts | device_facts()
