"""Deciding whether to measure, and what each of the fleet's measuring jobs is to do.

Stage plan builds the whole matrix. In a written-out matrix, each job looks up its own part.
The publishing job later recognises those jobs and their artifacts by the names given here.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from ci_bench.config.project import Project
from ci_bench.config.settings import MOST_SHARDS, RUNNER_NAME, Fleet, GitHubSettings, Machine
from ci_bench.errors import UsageError
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.api import Api, connect
from ci_bench.github.destination import DEFAULT_KEY, KEY, State
from ci_bench.github.job import Event, Job, PullRequest, set_output
from ci_bench.github.pull_request import changed_paths, fetch_pull_request
from ci_bench.github.workflow_run import RunJob
from ci_bench.worker.backends import BACKENDS, require_known

# The jobs of a reusable workflow have their caller's name and " / " in front.
_JOB_NAME = re.compile(rf"(?:.* / )?measure ({RUNNER_NAME})(?: (\d\d?)/(\d\d?))?(?: for ({KEY}))?")
_MAX_MATRIX_JOBS = 256


def plan(inputs: Inputs, job: Job, project: Project) -> None:
    settings = project.settings.github
    entries = matrix(inputs.key, _select_fleet(settings.fleet, inputs.runners, inputs.backends))
    if reason := _reason_not_to_measure(job, settings):
        print(f"Not measuring: {reason}.")
        entries = []
    set_output("matrix", json.dumps(entries))


def inputs_of_machine(inputs: Inputs, job: Job, project: Project) -> Inputs | None:
    """Fill in what the fleet says of the input `machine`. Return None if it is not to measure."""
    settings = project.settings.github
    planned = {one.title: one for one in expected_jobs(inputs.key, settings.fleet, [])}
    if (own := planned.get(inputs.machine)) is None:
        raise UsageError(
            f"the workflow's matrix has {inputs.machine!r}, but the setting github.fleet has only "
            f"{', '.join(planned)}: give both the same machines"
        )
    set_output("artifact", own.artifact)
    fleet = _select_fleet(settings.fleet, inputs.runners, inputs.backends)
    is_chosen = own.runner in fleet
    if reason := _reason_not_to_measure(job, settings) if is_chosen else "others were chosen":
        print(f"Not measuring: {reason}.")
        return None
    machine = fleet[own.runner]
    return replace(
        inputs,
        runner=own.runner,
        backends=machine.backend,
        device_id=inputs.device_id or _device_id(machine),
        args=[*own.flags, *inputs.args],
        check_args=[_sharing_flag(fleet), *inputs.check_args],
    )


@dataclass(frozen=True)
class Exclusion:
    """Why the settings keep a pull request from being measured."""

    reason: str
    state: State = "success"
    """The commit status that the pull request gets in place of a verdict."""


def find_exclusion(api: Api, pull: PullRequest, settings: GitHubSettings) -> Exclusion | None:
    if pull.draft and not settings.drafts:
        # With a green status, it could be merged unmeasured just after it is marked as ready.
        return Exclusion("it is a draft", state="pending")
    if settings.only_label and not pull.has_label(settings.only_label):
        return Exclusion(f"it lacks the label {settings.only_label}")
    if patterns := settings.only_paths:
        changed = changed_paths(api, pull.number)
        if changed is not None and not any(_is_included(path, patterns) for path in changed):
            return Exclusion("it changes none of the paths in only-paths")
    return None


def asks_to_measure(event: Event, settings: GitHubSettings) -> bool:
    """Of the changes to a pull request's text and labels, only adding `only-label` does."""
    if event.label and event.action == "labeled":
        return event.label.is_named(settings.only_label or "")
    return not event.is_label_or_text


def _reason_not_to_measure(job: Job, settings: GitHubSettings) -> str | None:
    event, number = job.event, job.event.pull_request_number
    if number is None:
        return None
    if not asks_to_measure(event, settings):
        return "only a label, the title or the description changed"
    if not settings.can_leave_out:
        return None  # Nothing can exclude it, so no request is needed.
    # A re-run repeats the old event. Read the pull request as it is now, as stage publish will.
    api = connect(job.repository)
    exclusion = find_exclusion(api, fetch_pull_request(api, number, event), settings)
    return exclusion.reason if exclusion else None


def _is_included(path: str, patterns: Sequence[str]) -> bool:
    """Match a path against `only-paths`, in which the last pattern that matches decides.

    A path that matches none is included only if every pattern is an exclusion, with `!`.
    """
    for pattern in reversed(patterns):
        bare = pattern.removeprefix("!").removeprefix("./").strip("/")
        forms = (bare, f"{bare}/*", bare.replace("**/", ""))
        if bare in ("", ".") or any(fnmatchcase(path, form) for form in forms):
            return not pattern.startswith("!")
    return all(pattern.startswith("!") for pattern in patterns)


@dataclass(frozen=True)
class PlannedJob:
    """One measuring job of the matrix: a runner, or one shard of it."""

    key: str
    runner: str
    shard: tuple[int, int]
    """The job's number, from 1, and how many shards its runner has."""

    @classmethod
    def from_name(cls, job_name: str, key: str) -> "PlannedJob | None":
        """Parse the name that GitHub lists. Return None unless it is a measuring job of the key."""
        match = _JOB_NAME.fullmatch(job_name)
        if match is None or (match[4] or DEFAULT_KEY) != key:
            return None
        number, shards = int(match[2] or 1), int(match[3] or 1)
        is_valid = 1 <= number <= shards <= MOST_SHARDS
        return cls(key, match[1], (number, shards)) if is_valid else None

    @property
    def shard_text(self) -> str:
        """The shard as `2/3`, or nothing if the runner has only one."""
        number, shards = self.shard
        return f"{number}/{shards}" if shards > 1 else ""

    @property
    def flags(self) -> list[str]:
        return [f"--shard={self.shard_text}"] if self.shard_text else []

    @property
    def title(self) -> str:
        """What the comment calls the job."""
        return f"{self.runner} {self.shard_text}".rstrip()

    @property
    def name(self) -> str:
        """What follows "measure" in the name of the job."""
        return self.title if self.key == DEFAULT_KEY else f"{self.title} for {self.key}"

    @property
    def artifact(self) -> str:
        return f"ci-bench {self.name.replace('/', ' of ')}"


def matrix(key: str, fleet: Fleet) -> list[dict[str, object]]:
    entries: list[dict[str, object]] = [
        {
            "name": job.name,
            "artifact": job.artifact,
            "labels": machine.labels,
            "container": machine.job_container,
            "runner": runner,
            "backends": ",".join(machine.backend),
            "device-id": _device_id(machine),
            "args": " ".join(job.flags),
            "check-args": _sharing_flag(fleet),
        }
        for runner, machine in fleet.items()
        for job in _jobs_of_runner(key, runner, machine.shards)
    ]
    if len(entries) > _MAX_MATRIX_JOBS:
        raise UsageError(
            f"the fleet has {len(entries)} shards, and a matrix at most {_MAX_MATRIX_JOBS} jobs"
        )
    return entries


def _device_id(machine: Machine) -> str:
    return "" if machine.device_id is None else str(machine.device_id)


def _sharing_flag(fleet: Fleet) -> str:
    """Return the flag by which the runners share the false alarm rate."""
    return f"--runners={len(fleet)}"


def expected_jobs(key: str, fleet: Fleet, started: Iterable[PlannedJob]) -> list[PlannedJob]:
    """List the jobs that must have results: each shard of each runner, started or in the fleet.

    So a pull request can add a runner or change its number of shards, but cannot leave one out.
    """
    shardings = {(job.runner, job.shard[1]) for job in started}
    with_jobs = {runner for runner, _ in shardings}
    shardings |= {(name, fleet[name].shards) for name in fleet.keys() - with_jobs}
    return [job for name, count in sorted(shardings) for job in _jobs_of_runner(key, name, count)]


def has_planned(jobs: Iterable[RunJob]) -> bool:
    """Tell whether a run is past stage plan, after which even skipped measuring jobs are listed."""
    return any(job.name.rpartition(" / ")[2].startswith("measure") for job in jobs)


def _jobs_of_runner(key: str, runner: str, shards: int) -> list[PlannedJob]:
    return [PlannedJob(key, runner, (number, shards)) for number in range(1, shards + 1)]


def _select_fleet(fleet: Fleet, runners: Sequence[str], backends: Sequence[str]) -> Fleet:
    """Keep the named runners, and give each those of `backends` that it can run.

    An empty list of runners keeps them all, and an empty list of backends keeps each one's own.
    """
    if unknown := [name for name in runners if name not in fleet]:
        raise UsageError(f"the fleet has no runner {unknown[0]!r}, only {', '.join(fleet)}")
    chosen = {name: machine for name, machine in fleet.items() if not runners or name in runners}
    if not backends:
        return chosen
    for backend in backends:
        try:
            require_known(backend)
        except ValueError as error:
            raise UsageError(f"input backends cannot hold {backend!r}: {error}") from error
        if not any(_can_run(machine, backend) for machine in chosen.values()):
            raise UsageError(f"none of the runners {', '.join(chosen)} has the backend {backend}")
    return {
        name: machine.model_copy(update={"backend": runnable})
        for name, machine in chosen.items()
        if (runnable := [backend for backend in backends if _can_run(machine, backend)])
    }


def _can_run(machine: Machine, backend: str) -> bool:
    """Every machine has a CPU. A GPU backend must be among the machine's, compiled or not."""
    own = {name.removesuffix("_compile") for name in machine.backend}
    return not BACKENDS[backend].on_gpu or backend.removesuffix("_compile") in own
