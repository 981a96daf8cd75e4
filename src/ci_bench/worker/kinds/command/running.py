"""One run of a command in a worker's checkout."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from ci_bench.worker.children import is_isolated_python
from ci_bench.worker.failures import device_failure_in, kills_so_far
from ci_bench.worker.kinds.command import keeper
from ci_bench.worker.kinds.command.errors import describe_exit, output_details
from ci_bench.worker.kinds.command.words import named_files, words_of
from ci_bench.worker.kinds.protocol import CaseFailed
from ci_bench.worker.protocol import Modules, Task
from ci_bench.worker.redirection import ISOLATED, PROGRAM, relative_source

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

MOST_OUTPUT_BYTES = 100 * 2**20
_TAIL_BYTES = 1 << 16
_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\0")


class Ran(TypedDict):
    seconds: float
    peak_bytes: int
    """The resident size of its largest process."""
    results: list[tuple[str, int]]
    """The files that this run has written, each with the offset at which its own part starts."""
    details: str
    """The end of its output."""
    programs: Modules
    """The programs and files that its text names."""


@dataclass
class RunCommand(Task[Ran]):
    text: str
    variables: Mapping[str, str]
    results: Sequence[str]
    timeout: float
    folder: str
    """An empty folder for the keeper's files."""
    working_tree: str

    def carry_out(self, server: "Server") -> Ran:
        text, folder = _led_to(server.root, self.working_tree, self.text), Path(self.folder)
        environment = {**os.environ, "PATH": _search_path(), **self.variables}
        before, earlier_kills = _ResultFiles(self.results), kills_so_far()
        self._keep(text, environment)
        cause, exit_code, seconds, peak_bytes = (folder / keeper.ENDING).read_text().split()
        stdout, stderr = (
            _tail(folder / name).replace(f"{server.root}/", "")
            for name in (keeper.STDOUT, keeper.STDERR)
        )
        details = output_details(stdout, stderr)
        if cause == keeper.TIMED_OUT:
            message = f"the command did not finish in {self.timeout:g} s"
            raise CaseFailed({"kind": "timeout", "message": message, "details": details})
        if cause == keeper.PRINTED_TOO_MUCH:
            message = f"the command printed more than the limit of {MOST_OUTPUT_BYTES >> 20} MiB"
            raise CaseFailed({"kind": "exception", "message": message, "details": details})
        if status := int(exit_code):
            ran_out = kills_so_far() > earlier_kills
            raise CaseFailed(describe_exit(status, stdout, stderr, memory_ran_out=ran_out))
        if failure := device_failure_in(stderr):
            raise CaseFailed(failure | {"details": details})
        return {
            "seconds": float(seconds),
            "peak_bytes": int(peak_bytes),
            "results": before.written_since(),
            "details": details,
            "programs": _programs(text, environment["PATH"]),
        }

    def _keep(self, text: str, environment: Mapping[str, str]) -> None:
        arguments = [keeper.__file__, text, self.folder, str(self.timeout), str(MOST_OUTPUT_BYTES)]
        lifeline, our_end = os.pipe()
        try:
            Path(self.folder, keeper.RUNNING).touch()
            pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-I", "-S", *arguments],
                environment,
                file_actions=[(os.POSIX_SPAWN_DUP2, lifeline, 0)],
                setpgroup=0,
            )
            os.waitpid(pid, 0)
        finally:
            os.close(lifeline)
            os.close(our_end)


class _ResultFiles:
    """The files that some globs match before a run. They are the user's, so none is removed."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._before = {file: (_version(file), _content(file)) for file in self._matches()}

    def written_since(self) -> list[tuple[str, int]]:
        written = []
        for file in self._matches():
            version, old = self._before.get(file, (None, b""))
            if _version(file) != version:
                new = _content(file) if old else b""
                was_appended_to = len(new) > len(old) and new.startswith(old)
                written.append((str(file.absolute()), len(old) if was_appended_to else 0))
        return written

    def _matches(self) -> list[Path]:
        # A path's own `glob` takes no absolute pattern.
        found = (glob.glob(pattern, recursive=True) for pattern in self._patterns)  # noqa: PTH207
        return sorted(filter(Path.is_file, {Path(name) for names in found for name in names}))


def _version(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _content(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(MOST_OUTPUT_BYTES)


def without_decoration(output: str) -> str:
    """Remove the codes for a terminal, such as colours."""
    return _DECORATION.sub("", output)


def _tail(file: Path) -> str:
    with file.open("rb") as opened:
        opened.seek(max(file.stat().st_size - _TAIL_BYTES, 0))
        return without_decoration(opened.read().decode(errors="replace"))


def _led_to(root: Path, working_tree: str, text: str) -> str:
    """Point absolute paths into the working tree at the checkout's own files, where it has them."""

    def own(found: re.Match[str]) -> str:
        is_source = relative_source(found[0], working_tree) is not None
        twin = f"{root}{found[1]}"
        return twin if is_source and os.path.lexists(twin) else found[0]

    ends = r"""\s'";&|<>():,"""
    return re.sub(rf"(?<![\w/.]){re.escape(working_tree)}(/[^{ends}]*|)(?![^{ends}])", own, text)


def _search_path() -> str:
    """Make a PATH on which `python` and its scripts are this side's, as for `setup`."""
    folder, path = Path(sys.executable).parent, os.environ.get("PATH", os.defpath)
    found = shutil.which("python3")
    # Moved to the front, /usr/bin would hide the user's own tools.
    return path if found and Path(found).parent == folder else f"{folder}{os.pathsep}{path}"


def _programs(text: str, search_path: str) -> Modules:
    programs = {file.name + PROGRAM: str(file) for file in named_files(text, Path.cwd())}
    words = words_of(text)
    for index, word in enumerate(words):
        if file := shutil.which(word, path=search_path):
            role = ISOLATED if is_isolated_python(words[index:]) else PROGRAM
            programs[Path(file).name + role] = str(Path(file).absolute())
    return programs
