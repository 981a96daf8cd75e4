"""Trying each backend, and timing known work on it with the harness that `check` uses."""

import os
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
from ci_bench.measure.devices.health import describe_nvml
from ci_bench.measure.interpreter import locate_python
from ci_bench.measure.plan import BRIEF, SamplingPlan
from ci_bench.measure.probing import Devices
from ci_bench.measure.selection import Selection
from ci_bench.measure.session import Session
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.run import Failure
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

_ENOUGH_PAIRS = 8
_MOST_PAIRS = 20
_SECONDS_FOR_EACH_BACKEND = 8
_PLAIN_PYTHON = "cpu/python"


def examine(project: Project) -> Diagnosis:
    """With the settings of `project`, and none of its code."""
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
                session.build_base(commit, None, None)
            devices = session.survey().devices
            targets = _targets(backends, devices)
            timed = [one for one in targets if settings.backend or not _is_compiled(one)]
            trials = [one for one in session.new_trials() if commit and one.head.target in timed]
            if commit and any(trial.runs for trial in trials):
                session.measure_pairs(trials, _Plan(settings.threshold), commit, [BENCHMARK_FILE])
    # Python is left to each backend, since the workers' may not be ours.
    machine = {name: value for name, value in machine_fingerprint().items() if name != "python"}
    return Diagnosis(
        facts=_software(has_git) | machine,
        backends=[_diagnose(one, devices, trials, machine, settings.threshold) for one in targets],
        named=bool(settings.backend),
        has_git=has_git,
        threshold=settings.threshold,
        assumed_cases=CASES,
        caveats=[without_private_details(note) for note in devices.notes],
    )


class _Plan:
    """As many pairs as there is time for, but no more for doubled work once its ratio is clear."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._deadline: float | None = None

    def __call__(self, waiting: Sequence[CaseState]) -> list[SamplingPlan | None]:
        if self._deadline is None:  # Not before, since the wait for a lock does not count.
            backends = len({trial.head.target for trial in waiting})
            self._deadline = time.monotonic() + backends * _SECONDS_FOR_EACH_BACKEND
        in_time = time.monotonic() < self._deadline
        return [BRIEF if self._wants_a_pair(trial, in_time) else None for trial in waiting]

    def _wants_a_pair(self, trial: CaseState, in_time: bool) -> bool:
        pairs = len(trial.head.processes)
        if not trial.paired or pairs >= _MOST_PAIRS:
            return False
        if not _is_doubled(trial):
            return in_time or pairs < _ENOUGH_PAIRS
        state = state_of_doubling(_finding(trial, self._threshold))
        return state == "too noisy" or pairs < (FEWEST_PAIRS if state == "works" else _ENOUGH_PAIRS)


def _targets(backends: Sequence[str], devices: Devices) -> list[str]:
    """Plain Python is left out where torch shows how the CPU fares."""
    every = [f"{name}/{framework}" for name in backends for framework in BACKENDS[name].frameworks]
    return [one for one in every if one != _PLAIN_PYTHON or "cpu/torch" in devices.failures]


def _diagnose(
    target: str,
    devices: Devices,
    trials: Sequence[CaseState],
    machine: dict[str, str],
    threshold: float,
) -> BackendDiagnosis:
    backend, _, framework = target.partition("/")
    own = {_is_doubled(trial): trial for trial in trials if trial.head.target == target}
    errors = (side.error for trial in own.values() for side in (trial.head, trial.base) if side)
    failure = devices.failures.get(target) or next(filter(None, errors), None)
    fingerprint = devices.fingerprints.get(target, {})
    return BackendDiagnosis(
        name=f"{backend} (plain Python)" if target == _PLAIN_PYTHON else backend,
        facts={name: value for name, value in fingerprint.items() if name not in machine},
        fault=_fault(backend, framework, failure) if failure else None,
        timing=_timing(own[True], own[False], threshold) if own and not failure else None,
    )


def _fault(backend: str, framework: str, failure: Failure) -> Fault:
    not_installed = failure.message.endswith(f"No module named '{framework}'")
    return Fault(
        reason=without_private_details(failure.message),
        remedy=remedy(backend, failure),
        harmless=not_installed and "python" in BACKENDS[backend].frameworks,
    )


def _timing(doubled: CaseState, unchanged: CaseState, threshold: float) -> Timing:
    assert unchanged.base, "both sides have every case"
    return Timing(
        seconds=unchanged.head.median(),
        doubled=_finding(doubled, threshold),
        unchanged=_finding(unchanged, threshold),
        pairs=len(unchanged.head.processes),
        smallest_slowdown=smallest_slowdown(unchanged.base, unchanged.head, threshold),
    )


def _finding(trial: CaseState, threshold: float) -> MeasureVerdict:
    assert trial.base, "both sides have every case"
    return SequentialTest(trial.base, trial.head, threshold, FALSE_ALARM_RATE / CASES).finding(None)


def _is_doubled(trial: CaseState) -> bool:
    return bool(trial.head.case.params["doubled"])


def _is_compiled(target: str) -> bool:
    return BACKENDS[target.partition("/")[0]].compiled


def _software(has_git: bool) -> dict[str, str]:
    facts = {
        "ci-bench": f"{__version__} on Python {platform.python_version()}",
        "git": git(Path(), "version").removeprefix("git version ") if has_git else "not found",
    }
    if platform.system() == "Linux":
        facts["NVML"] = describe_nvml()
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        facts["CUDA_VISIBLE_DEVICES"] = visible or "(empty)"
    return facts
