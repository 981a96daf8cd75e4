"""What follows `uses:` in the workflows: this very version of ci-bench, where it came from."""

import filecmp
import json
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import ci_bench
from ci_bench.errors import UsageError
from ci_bench.git.command import GitError, git, web_address

UNKNOWN_REPOSITORY = "OWNER/ci-bench"
_REPOSITORY = r"[A-Za-z0-9][A-Za-z0-9_-]*/[A-Za-z0-9_.-]+"
_COMMIT = r"[0-9a-f]{40}"
_OWN_TAG = f"v{ci_bench.__version__}"


@dataclass(frozen=True)
class ActionReference:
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
    try:
        record = metadata.distribution("ci-bench").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        record = None
    return reference_from(record or "{}")


def reference_from(direct_url: str) -> ActionReference:
    """From what the installer recorded. A package from an index has no such record."""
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
    """With the commit that is installed, if that is known and the origin has it."""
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
    """The clone may have moved on since the install."""
    package = Path(ci_bench.__file__).parent
    modules = [file.relative_to(package) for file in package.rglob("*.py")]
    same, _, _ = filecmp.cmpfiles(package, clone / "src/ci_bench", modules, shallow=False)
    edited = git(clone, "status", "--porcelain", "--", "src")
    return git(clone, "rev-parse", "HEAD") if len(same) == len(modules) and not edited else None
