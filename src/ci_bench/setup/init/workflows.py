"""What a project's workflows hold, and the names that they get beside its other workflows."""

import math
import re
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from ci_bench.config.settings import HOSTED_IMAGE, GitHubSettings, Machine
from ci_bench.errors import UsageError
from ci_bench.setup.init.job_setup import JobSetup
from ci_bench.setup.init.rendering import no_expression, render, yaml_text
from ci_bench.setup.init.sources import text_of

FOLDER = ".github/workflows"
_CHECK = "benchmarks"
_TITLES = {
    _CHECK: "Benchmarks",
    "benchmarks-forks": "Benchmarks of forks",
    "dashboard": "Dashboard",
    "bisect": "Bisect",
}
# A copy of ci-bench can have any name, so its inputs and init's comments give it away too.
_USES_CI_BENCH = re.compile(
    r"^[ -]*uses: *['\"]?[\w-]+/ci-bench[/@]|^ +stage: .*\b(plan|watch)\b"
    r"|\bsteps\.bench\.outputs\.results\b|`ci-bench init --",
    re.MULTILINE,
)
# A hosted job lasts six hours at most.
_LONGEST_JOB_MINUTES = 355
_MINUTES_TO_PUBLISH = 10


@dataclass(frozen=True)
class Workflows:
    uses: str
    branch: str
    settings: GitHubSettings
    python_version: str
    """The version that hosted runners install."""
    extras: Collection[str] = ()
    """Any of forks, watch, nightly, dashboard and bisect."""
    setup: JobSetup = field(default_factory=JobSetup)
    args: str = ""
    folder: str = "."
    """The project's folder, from the top of the repository."""
    submodules: bool = False
    keeps_builds: bool = False
    prefixed: bool = False
    checked_by: Sequence[str] = (_TITLES[_CHECK],)
    """The titles of the workflows that measure pull requests."""
    recorded_by: Sequence[str] = (_TITLES[_CHECK],)
    """The titles of those that record baselines."""

    hosted_image = HOSTED_IMAGE
    # The label can accept a slowdown only this long. A private repository pays for the room.
    retention_days = 14

    @property
    def key(self) -> str | None:
        """Return the key that gives a project in a subfolder its own comment, status and files."""
        if self.folder == ".":
            return None
        if self._has_plain_folder and self.folder != "default":
            return self.folder.replace("/", ".")
        words = re.findall(r"[A-Za-z0-9]+", self.folder[-50:])
        return "-".join([*words, f"{zlib.crc32(self.folder.encode()):08x}"])

    @property
    def status(self) -> str:
        return f"ci-bench/{self.key}" if self.key else "ci-bench"

    @property
    def matrix(self) -> list[str]:
        """Return a line of YAML for each measuring job."""
        return [
            entry
            for name, machine in self.settings.fleet.items()
            for entry in matrix_entries(name, machine, names_runner=self.has_shards)
        ]

    @property
    def has_shards(self) -> bool:
        return any(machine.shards > 1 for machine in self.settings.fleet.values())

    @property
    def has_containers(self) -> bool:
        return any(machine.container for machine in self.settings.fleet.values())

    @property
    def needs_python(self) -> bool:
        """Tell whether a job is on a bare hosted machine. Any other has its own frameworks."""
        return not all(one.is_self_hosted or one.container for one in self.settings.fleet.values())

    @property
    def has_self_hosted(self) -> bool:
        return any(machine.is_self_hosted for machine in self.settings.fleet.values())

    @property
    def some_backends(self) -> str:
        """Return an example for a sweep's input."""
        return ",".join(dict.fromkeys(one.backend[-1] for one in self.settings.fleet.values()))

    @property
    def watch_minutes(self) -> int:
        minutes = math.ceil(self.settings.deadline / 60) + _MINUTES_TO_PUBLISH
        return min(minutes, _LONGEST_JOB_MINUTES)

    @property
    def cache_file(self) -> str:
        """Return the file that names the cache. The job fails if this pattern matches none."""
        name = self.setup.dependency_file
        if name and (self.folder == "." or self._has_plain_folder):
            return self.path_of(name)
        return f"{FOLDER}/{self.file_name(_CHECK)}"

    @property
    def _has_plain_folder(self) -> bool:
        return bool(re.fullmatch(r"[\w/-]{1,64}", self.folder, re.ASCII))

    def path_of(self, name: str) -> str:
        return str(PurePosixPath(self.folder, name))

    def title(self, kind: str) -> str:
        return (
            f"{'ci-bench ' * self.prefixed}{_TITLES[kind]}{f' in {self.key}' if self.key else ''}"
        )

    def file_name(self, kind: str) -> str:
        return f"{'ci-bench-' * self.prefixed}{kind}{f'-{self.key}' if self.key else ''}.yml"

    def text(self, kind: str) -> str:
        return render(f"{kind}.yml", it=self)


def matrix_entries(name: str, machine: Machine, *, names_runner: bool = False) -> Iterator[str]:
    """Yield the machine's entries of the matrix, one for each shard."""

    def text(value: str) -> str:
        return yaml_text(no_expression(value))

    fields = [f"runner: {text(name)}"] if names_runner else []
    fields.append(f"labels: [{', '.join(map(text, machine.labels))}]")
    if isinstance(container := machine.job_container, dict):
        parts = (f"{key}: {text(value)}" for key, value in container.items())
        fields.append(f"container: {{{', '.join(parts)}}}")
    for number in range(1, machine.shards + 1):
        title = f"{name} {number}/{machine.shards}" if machine.shards > 1 else name
        yield f"{{name: {text(title)}, {', '.join(fields)}}}"


def existing_workflows(root: Path, project_folder: str) -> dict[str, str]:
    """Return the texts of the workflows that run ci-bench for that project, by file name."""
    present = _all_workflows(root).items()
    return {name: text for name, text in present if _runs_ci_bench(text, project_folder)}


def existing_checks(root: Path, project_folder: str) -> dict[str, str]:
    """Return those of them that run on pull requests."""
    return _started_by("pull_request", existing_workflows(root, project_folder))


def place_workflows(workflows: Workflows, root: Path) -> dict[Path, str | None]:
    """Return the workflows' texts by path, under names that the repository does not use yet.

    None marks an existing workflow that already checks pull requests.
    """
    present, ours = _all_workflows(root), existing_workflows(root, workflows.folder)
    checks = _started_by("pull_request", ours)
    placed: dict[str, str | None] = dict.fromkeys(checks)
    if not checks:
        # One that runs ci-bench only on pushes must not pass for the pull requests' workflow.
        check = _with_free_name(workflows, _CHECK, present, root)
        checks = {check.file_name(_CHECK): check.text(_CHECK)}
        placed |= checks
    recorders = _started_by("push", ours | checks) or checks
    workflows = replace(workflows, checked_by=_titles(checks), recorded_by=_titles(recorders))
    others = {name: text for name, text in present.items() if name not in ours}
    for kind in _TITLES:
        if kind.removeprefix("benchmarks-") in workflows.extras:
            extra = _with_free_name(workflows, kind, others, root)
            placed[extra.file_name(kind)] = extra.text(kind)
    return {root / FOLDER / name: text for name, text in placed.items()}


def _all_workflows(root: Path) -> dict[str, str]:
    return {path.name: text_of(path) for path in sorted((root / FOLDER).glob("*.y*ml"))}


def _started_by(event: str, workflows: Mapping[str, str]) -> dict[str, str]:
    pattern = rf"""(?m)^ +['"]?{event}['"]? *:|^(['"]?on['"]?:[^#\n]*| *- *['"]?)\b{event}\b"""
    return {name: text for name, text in workflows.items() if re.search(pattern, text)}


def _with_free_name(
    workflows: Workflows, kind: str, others: Mapping[str, str], root: Path
) -> Workflows:
    """Add a prefix if another workflow has that file name or title.

    A title names a concurrency group, and tells the workflow for forks which run to follow.
    """
    titles = {title.lower() for title in _titles(others)}
    for choice in workflows, replace(workflows, prefixed=True):
        if choice.file_name(kind) not in others and choice.title(kind).lower() not in titles:
            return choice
    raise UsageError(
        f"other workflows in {root / FOLDER} have the names that init would give its own"
    )


def _runs_ci_bench(workflow: str, project_folder: str) -> bool:
    """Return whether the workflow runs ci-bench for the project in that folder."""
    if not _USES_CI_BENCH.search(workflow):
        return False
    folders = set(re.findall(r"^ +working-directory: *(.*?) *$", workflow, re.MULTILINE))
    if project_folder == ".":
        # A workflow with no key writes the same comment as ours would, whatever its folder.
        return not (folders - {"."} and re.search(r"^ +key:", workflow, re.MULTILINE))
    return bool({project_folder, yaml_text(no_expression(project_folder))} & folders)


def _titles(workflows: Mapping[str, str]) -> list[str]:
    """List the workflows' titles. GitHub calls one that has none by its path."""
    pattern = re.compile(r"^name: *['\"]?(.*?)['\"]? *(#.*)?$", re.MULTILINE)
    found = ((name, pattern.search(text)) for name, text in workflows.items())
    return [title[1] if title else f"{FOLDER}/{name}" for name, title in found]
