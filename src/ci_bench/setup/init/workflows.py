"""Chooses the names of a project's workflows, and the version of the Action that they use."""

import filecmp
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import ci_bench
from ci_bench.errors import UsageError
from ci_bench.git.command import GitError, git, web_address
from ci_bench.setup.init.rendering import no_expression, render, yaml_text
from ci_bench.setup.init.sources import text_of

UNKNOWN_REPOSITORY = "OWNER/ci-bench"
_REPOSITORY = r"[A-Za-z0-9][A-Za-z0-9_-]*/[A-Za-z0-9_.-]+"
_COMMIT = r"[0-9a-f]{40}"
_OWN_TAG = f"v{ci_bench.__version__}"


@dataclass(frozen=True)
class ActionReference:
    """What follows `uses:` in a workflow."""

    repository: str
    ref: str

    def __str__(self) -> str:
        return f"{self.repository}@{self.ref}"

    @property
    def is_pinned(self) -> bool:
        return bool(re.fullmatch(rf"{_COMMIT}|v?\d+\.\d+\.\d+.*", self.ref))


def parse_reference(text: str) -> ActionReference:
    written = re.fullmatch(rf"({_REPOSITORY})@([A-Za-z0-9_][A-Za-z0-9_./+-]*)", text)
    if written is None:
        raise UsageError(f"--uses cannot be {text!r}: write OWNER/REPO@REF, with a commit or a tag")
    return ActionReference(written[1], written[2])


def own_reference() -> ActionReference:
    """Refer to this very version of ci-bench, in the repository that it was installed from."""
    try:
        record = metadata.distribution("ci-bench").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        record = None
    return reference_from(record or "{}")


def reference_from(direct_url: str) -> ActionReference:
    """Derive the reference from the installer's direct_url.json. A package index leaves none."""
    record = json.loads(direct_url)
    url, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:"):
        url, commit = _origin_of(Path(url2pathname(urlsplit(url).path)), commit)
    found = re.fullmatch(rf"https?://github\.com/({_REPOSITORY})(/.*)?", web_address(url) or "")
    if found is None:
        return ActionReference(UNKNOWN_REPOSITORY, _OWN_TAG)
    archived = re.fullmatch(rf"/archive/({_COMMIT})\.(zip|tar\.gz)", found[2] or "")
    return ActionReference(found[1], commit or (archived[1] if archived else _OWN_TAG))


def _origin_of(clone: Path, commit: str | None) -> tuple[str, str | None]:
    """Return a clone's origin, and the installed commit if it is known and was pushed there."""
    if not (clone / ".git").exists():
        return "", None  # A copy inside another repository must not take that one's address.
    try:
        origin = git(clone, "config", "remote.origin.url")
        commit = commit or _installed_head(clone)
        pushed = commit and git(clone, "branch", "--remotes", "--contains", commit, "origin/*")
    except GitError:
        return "", None
    return origin, commit if pushed else None


def _installed_head(clone: Path) -> str | None:
    """Return the clone's HEAD, unless its source differs from what is installed."""
    package = Path(ci_bench.__file__).parent
    modules = [file.relative_to(package) for file in package.rglob("*.py")]
    same, _, _ = filecmp.cmpfiles(package, clone / "src/ci_bench", modules, shallow=False)
    edited = git(clone, "status", "--porcelain", "--", "src")
    return git(clone, "rev-parse", "HEAD") if len(same) == len(modules) and not edited else None


_TITLES = {
    "benchmarks": "Benchmarks",
    "benchmarks-forks": "Benchmarks of forks",
    "baselines": "Baselines",
}
_USES_CI_BENCH = re.compile(
    r"^[ -]*uses: *['\"]?[\w-]+/ci-bench[/@]|^ +stage: .*\b(plan|watch)\b", re.MULTILINE
)
_ON_PULL_REQUESTS = re.compile(
    r"""^ +['"]?pull_request['"]? *:|^(['"]?on['"]?:[^#\n]*| *- *['"]?)\bpull_request\b""",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Workflows:
    uses: str
    branch: str
    install: Sequence[str] = ()
    """The lines of a shell script."""
    python_version: str | None = None
    """The version that hosted runners install."""
    args: str = ""
    folder: str = "."
    """The project's folder, from the top of the repository."""
    submodules: bool = False
    prefixed: bool = False

    @property
    def key(self) -> str | None:
        """Return the key that gives a project in a subfolder its own comment, status and files."""
        if self.folder == ".":
            return None
        if re.fullmatch(r"[\w/-]{1,64}", self.folder, re.ASCII) and self.folder != "default":
            return self.folder.replace("/", ".")
        words = re.findall(r"[A-Za-z0-9]+", self.folder[-50:])
        return "-".join([*words, f"{zlib.crc32(self.folder.encode()):08x}"])

    def title(self, kind: str) -> str:
        return (
            f"{'ci-bench ' * self.prefixed}{_TITLES[kind]}{f' in {self.key}' if self.key else ''}"
        )

    def file_name(self, kind: str) -> str:
        return f"{'ci-bench-' * self.prefixed}{kind}{f'-{self.key}' if self.key else ''}.yml"

    def texts(self) -> dict[str, str]:
        return {self.file_name(kind): render(f"{kind}.yml", it=self) for kind in _TITLES}


def place_workflows(workflows: Workflows, root: Path) -> dict[Path, str | None]:
    """Return the workflows' texts by path, under names that the repository does not use yet.

    None marks an existing workflow that already checks pull requests in its own way.
    """
    folder = root / ".github/workflows"
    present = {path.name: text_of(path) for path in sorted(folder.glob("*.y*ml"))}
    ours = {name: text for name, text in present.items() if _runs_ci_bench(text, workflows.folder)}
    checks = {name: text for name, text in ours.items() if _ON_PULL_REQUESTS.search(text)}
    others = {name: text for name, text in present.items() if name not in ours}
    for choice in workflows, replace(workflows, prefixed=True):
        # One that runs ci-bench only on pushes must not pass for the pull requests' workflow.
        is_free = choice.file_name("benchmarks") not in present and not _clashes(choice, others)
        if _is_compatible(choice, checks) if checks else is_free:
            return {folder / name: text for name, text in choice.texts().items()}
    if not checks:
        raise UsageError(f"other workflows in {folder} have the names that init would give its own")
    return dict.fromkeys(folder / name for name in checks)


def _is_compatible(choice: Workflows, checks: Mapping[str, str]) -> bool:
    """Return whether the pull request workflow has the title and jobs that our others rely on."""
    text = checks.get(choice.file_name("benchmarks"), "")
    return _title_in(text) == choice.title("benchmarks") and "stage: plan" in text


def _clashes(choice: Workflows, others: Mapping[str, str]) -> bool:
    """Return whether another workflow has one of our file names or titles.

    A title names a concurrency group, and tells the workflow for forks which run to follow.
    """
    titles = {_title_in(text).lower() for text in others.values()}
    return any(
        choice.file_name(kind) in others or choice.title(kind).lower() in titles for kind in _TITLES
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


def _title_in(workflow: str) -> str:
    found = re.search(r"^name: *['\"]?(.*?)['\"]? *(#.*)?$", workflow, re.MULTILINE)
    return found[1] if found else ""
