"""Finds the address and the version of the Action, which a project's workflows use."""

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
_PLACEHOLDER = re.compile(rf"""(uses: *['"]?){UNKNOWN_REPOSITORY}(/[\w./-]+)?@[\w./+-]+""".encode())
_OWN_TAG = f"v{ci_bench.__version__}"


@dataclass(frozen=True)
class ActionReference:
    """What follows `uses:` in a workflow."""

    repository: str
    ref: str
    is_published: bool = True
    """This is false if nothing shows that the repository has this version at that ref."""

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
    is_pushed = True
    if url.startswith("file:"):
        url, commit, is_pushed = _origin_of(Path(url2pathname(urlsplit(url).path)), commit)
    found = re.fullmatch(rf"https?://github\.com/({_REPOSITORY})(/.*)?", web_address(url) or "")
    if found is None:
        return ActionReference(UNKNOWN_REPOSITORY, _OWN_TAG)
    archived = re.fullmatch(rf"/archive/({_COMMIT})\.(zip|tar\.gz)", found[2] or "")
    return ActionReference(found[1], commit or (archived[1] if archived else _OWN_TAG), is_pushed)


def _origin_of(clone: Path, commit: str | None) -> tuple[str, str | None, bool]:
    """Return a clone's origin, the installed commit if it is known, and whether it was pushed."""
    if not (clone / ".git").exists():
        return "", None, False  # A copy inside another repository must not take its address.
    try:
        origin = git(clone, "config", "remote.origin.url")
        commit = commit or _installed_head(clone)
        pushed = commit and git(clone, "branch", "--remotes", "--contains", commit, "origin/*")
    except GitError:
        return "", None, False
    return origin, commit, bool(pushed)


def _installed_head(clone: Path) -> str | None:
    """Return the clone's HEAD, unless its source differs from what is installed."""
    package = Path(ci_bench.__file__).parent
    modules = [file.relative_to(package) for file in package.rglob("*.py")]
    same, _, _ = filecmp.cmpfiles(package, clone / "src/ci_bench", modules, shallow=False)
    edited = git(clone, "status", "--porcelain", "--", "src")
    return git(clone, "rev-parse", "HEAD") if len(same) == len(modules) and not edited else None


def fill_placeholders(folder: Path, reference: ActionReference) -> list[Path]:
    """Put the reference in the workflows that have the placeholder, and return those files."""
    address = rf"{reference.repository}\2@{reference.ref}".encode()
    files = with_placeholder(folder)
    for file in files:
        file.write_bytes(_PLACEHOLDER.sub(rb"\g<1>" + address, file.read_bytes()))
    return files


def with_placeholder(folder: Path) -> list[Path]:
    files = (one for one in sorted(folder.glob("*.y*ml")) if one.is_file() and not one.is_symlink())
    return [file for file in files if _PLACEHOLDER.search(file.read_bytes())]
