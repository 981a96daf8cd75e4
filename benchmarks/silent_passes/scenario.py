"""A scenario is a pull request, written as edits to the files of a small project."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from textwrap import dedent

Files = dict[str, str]
"""Text by path. A path that starts with `../` lies beside the repository, on the machine."""
Edit = Callable[[Files], None]

RESULTS = "../results"
"""The comment is made from every file that a scenario's command leaves in this folder."""
CHECK = f"ci-bench check --base main --explain 0 --output {RESULTS}/check.json"


@dataclass(frozen=True)
class Scenario:
    name: str
    _: KW_ONLY
    base: Sequence[Edit] = ()
    """These turn the starting project into base."""
    head: Sequence[Edit]
    """These turn base into head."""
    on_base: str = ""
    """A shell command that runs while base is checked out, such as one that records a baseline."""
    on_head: str = ""
    """A shell command that runs once head is checked out, such as a build or an install."""
    command: str = CHECK
    warning: str = ""
    """A pattern for the words that would tell a reader of this very slowdown."""
    error: str = ""
    """A pattern for the refusals and the cases' errors that are expected. No others may occur."""
    limit: str = ""
    """Why ci-bench may get this wrong, if the manual says that it does."""


@dataclass(frozen=True)
class Topic:
    name: str
    scenarios: Sequence[Scenario]
    harmless: bool = False


def edited(files: Files, edits: Sequence[Edit]) -> Files:
    copy = dict(files)
    for edit in edits:
        edit(copy)
    return copy


def write(path: str, *parts: str) -> Edit:
    def edit(files: Files) -> None:
        files[path] = "".join(dedent(part).strip("\n") + "\n" for part in parts)

    return edit


def append(path: str, text: str) -> Edit:
    return lambda files: write(path, files[path], text)(files)


def replace(path: str, old: str, new: str) -> Edit:
    def edit(files: Files) -> None:
        if (count := files[path].count(old)) != 1:
            raise ValueError(f"{old!r} must occur once in {path}, but occurs {count} times")
        files[path] = files[path].replace(old, new)

    return edit


def move(path: str, to: str) -> Edit:
    def edit(files: Files) -> None:
        files[to] = files.pop(path)

    return edit


def delete(path: str) -> Edit:
    def edit(files: Files) -> None:
        del files[path]

    return edit
