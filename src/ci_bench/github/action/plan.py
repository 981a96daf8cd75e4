"""Stage plan."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ci_bench.config.project import Project
from ci_bench.config.settings import MOST_SHARDS, RUNNER_NAME, Fleet, GitHubSettings, Machine
from ci_bench.errors import UsageError
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.api import Api, connect
from ci_bench.github.destination import KEY
from ci_bench.github.job import Job, PullRequest, set_output
from ci_bench.github.pull_request import changed_paths, fetch_pull_request
from ci_bench.worker.backends import require_known

# A reusable workflow's jobs have their caller's name in front.
_JOB = re.compile(rf"(?:.* / )?measure ({RUNNER_NAME})(?: (\d\d?)/(\d\d?))?(?: for ({KEY}))?")
_EVERY_MACHINE_HAS = ("cpu", "mlx_cpu")
_LARGEST_MATRIX = 256


@dataclass(frozen=True)
class Slot:
    """One measuring job."""

    key: str
    runner: str
    number: int = 1
    shards: int = 1

    @classmethod
    def of_job(cls, name: str, key: str) -> "Slot | None":
        found = _JOB.fullmatch(name)
        if found is None or (found[4] or "default") != key:
            return None
        slot = cls(key, found[1], int(found[2] or 1), int(found[3] or 1))
        return slot if 1 <= slot.number <= slot.shards <= MOST_SHARDS else None

    @property
    def shard(self) -> tuple[int, int] | None:
        return (self.number, self.shards) if self.shards > 1 else None

    @property
    def title(self) -> str:
        return f"{self.runner} {self.number}/{self.shards}" if self.shard else self.runner

    @property
    def name(self) -> str:
        return self.title if self.key == "default" else f"{self.title} for {self.key}"

    @property
    def artifact(self) -> str:
        return f"ci-bench {self.name.replace('/', ' of ')}"


def slots_of(key: str, runner: str, shards: int) -> list[Slot]:
    return [Slot(key, runner, number, shards) for number in range(1, shards + 1)]


def expected_slots(key: str, fleet: Fleet, started: Iterable[Slot]) -> list[Slot]:
    """A change can add a runner or shard one anew, but it cannot drop a runner or a shard."""
    splits = {(one.runner, one.shards) for one in started}
    seen = {runner for runner, _ in splits}
    splits |= {(name, machine.shards) for name, machine in fleet.items() if name not in seen}
    return [slot for runner, shards in sorted(splits) for slot in slots_of(key, runner, shards)]


def narrowed(fleet: Fleet, runners: Sequence[str], backends: Sequence[str]) -> Fleet:
    """Each of `backends` goes to the machines that can run it. Empty lists change nothing."""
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
        name: machine.model_copy(update={"backend": its})
        for name, machine in chosen.items()
        if (its := [backend for backend in backends if _can_run(machine, backend)])
    }


def matrix(key: str, fleet: Fleet) -> list[dict[str, object]]:
    entries: list[dict[str, object]] = [
        {
            "name": slot.name,
            "artifact": slot.artifact,
            "labels": machine.labels,
            "runner": name,
            "backends": ",".join(machine.backend),
            "device-id": "" if machine.device_id is None else str(machine.device_id),
            "args": f"--shard={slot.number}/{slot.shards}" if slot.shard else "",
            "check-args": f"--runners={len(fleet)}",  # They share the false alarm rate.
        }
        for name, machine in fleet.items()
        for slot in slots_of(key, name, machine.shards)
    ]
    if len(entries) > _LARGEST_MATRIX:
        raise UsageError(f"the fleet has {len(entries)} shards, and a matrix at most 256 jobs")
    return entries


def _can_run(machine: Machine, backend: str) -> bool:
    devices = {name.removesuffix("_compile") for name in (*machine.backend, *_EVERY_MACHINE_HAS)}
    return backend.removesuffix("_compile") in devices


DRAFT = "it is a draft"


def plan(inputs: Inputs, job: Job, project: Project) -> None:
    settings = project.settings.github
    fleet = narrowed(settings.fleet, inputs.runners, inputs.backends)
    entries = matrix(inputs.key, fleet)
    if reason := _why_not_now(job, settings):
        print(f"Not measuring: {reason}.")
        entries = []
    set_output("matrix", json.dumps(entries))


def why_excluded(api: Api, pull: PullRequest, settings: GitHubSettings) -> str | None:
    if pull.draft and not settings.drafts:
        return DRAFT
    if settings.only_label and not pull.has_label(settings.only_label):
        return f"it lacks the label {settings.only_label}"
    if settings.only_paths:
        changed = changed_paths(api, pull.number)
        if changed is not None and not any(_counts(one, settings.only_paths) for one in changed):
            return "it changes none of the paths in only-paths"
    return None


def _why_not_now(job: Job, settings: GitHubSettings) -> str | None:
    event = job.event
    if event.pull_request is None:
        return None
    if event.label:
        asks = event.label.name.casefold() == (settings.only_label or "").casefold()
        if event.action != "labeled" or not asks:
            return "only a label changed"
    if event.action == "edited" and "base" not in event.changes:
        return "only the title or the description changed"
    if settings.drafts and not settings.only_label and not settings.only_paths:
        return None
    # As it is now, which is how stage publish will see it. A re-run repeats the old event.
    api = connect(job.repository)
    return why_excluded(api, fetch_pull_request(api, event.pull_request.number), settings)


def _counts(path: str, patterns: Sequence[str]) -> bool:
    """The last pattern that matches decides. With only `!` patterns, all else counts."""
    for pattern in reversed(patterns):
        bare = pattern.removeprefix("!").removeprefix("./").strip("/")
        forms = (bare, f"{bare}/*", bare.replace("**/", ""))
        if bare in ("", ".") or any(fnmatchcase(path, form) for form in forms):
            return not pattern.startswith("!")
    return all(pattern.startswith("!") for pattern in patterns)
