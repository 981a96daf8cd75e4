"""What a kind of suite must provide.

A kind is used on both ends. The controller asks it which files are its own, without running them,
and a worker asks it to open them. So its module imports only the standard library at the top.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ci_bench.worker.protocol import ListedFile, Located, Message, OpenSuite
from ci_bench.worker.sources import Sources, imports_native_api

if TYPE_CHECKING:
    from ci_bench.worker.server import Server


class Suite(Protocol):
    """The files of one kind, inside one worker. Paths are relative to the root of the checkout."""

    def list_cases(self, file: str, named_paths: Sequence[str]) -> ListedFile:
        """Describe the cases of a file. A case's id starts with its file and `::`."""

    def run(self, file: str, case_id: str, framework: str) -> None:
        """Call the server's `begin_case`, set the case up, and hand its call to `measure`."""

    def load(self, file: str) -> None:
        """Import a file ahead of its cases, so that no set-up pays for that."""
        return

    def locate(self, file: str, case_id: str) -> Located:
        """Run a case untimed, and tell its device. Only a kind that `chooses_device` is asked."""
        raise TypeError(f"{case_id} does not choose its own device")

    def close(self) -> None:
        """Tear down what the cases have shared."""
        return


class Kind(Protocol):
    """Subclass this to get its defaults."""

    name: str
    description: str
    """What a folder is searched for. It completes the message "found no ..."."""

    finds_candidates: bool = False
    """Whether `finds` also takes files without benchmarks, which listing then drops silently."""
    chooses_device: bool = False
    """Whether its cases pick their own device, rather than being given each backend's."""
    arguments_setting: str | None = None
    """The setting that holds further arguments for the kind's runner."""
    settings_files: tuple[str, ...] = ()
    """The names of files that configure its runner, of which each side keeps its own."""
    runner_packages: tuple[str, ...] = ()
    """Packages whose frames are left out of tracebacks, and whose objects are not searched."""
    single_use_advice: str = ""
    """A sentence for cases that do their work only in the first call."""

    def finds(self, sources: Sources, file: str) -> bool:
        """Tell whether the search of a folder should take this file."""

    def seems_to_hold_benchmarks(self, sources: Sources, file: str) -> bool:
        """Judge a candidate by its text, for where it has not been imported, or cannot be."""
        return True

    def claims(self, sources: Sources, file: str) -> bool:
        """Tell whether a file that was found, or named by the user, is of this kind."""
        return self.finds(sources, file)

    def usual_paths(self, read: Callable[[str], bytes | None]) -> list[str]:
        """List where the kind's own settings put its files, for a project that sets no `paths`.

        `read` gives a file of the project's folder by name. The paths are relative to that folder.
        """
        return []

    def folder_of(self, sources: Sources, file: str) -> str | None:
        """Name the folder that the kind's own settings give to this file's suite, if they do.

        All that is in it counts as benchmark code, and it is the path by which to select the suite.
        """
        return None

    def declared_by(self, sources: Sources, file: str) -> list[str]:
        """List the files without which this one is not of this kind. Both sides get head's."""
        return []

    def is_judged(self, sources: Sources, file: str) -> bool:
        """Tell whether the file also holds the code that it measures. Each side then keeps its own.

        Its source hashes must cover only the benchmarks.
        """
        return False

    def loaded_with(self, sources: Sources, file: str) -> list[str]:
        """List the files that the runner loads along with this one, such as its conftests."""
        return []

    def plugins_named_in(self, sources: Sources, path: Path) -> set[Path]:
        """Find the modules that the runner loads because this one lists them."""
        return set()

    def is_written_for(self, sources: Sources, file: str, package: str) -> bool:
        """Tell whether the file itself names a framework's package."""
        return package in sources.text(sources.root / file)

    def is_likely_to_import(self, sources: Sources, file: str, package: str) -> bool:
        """Tell whether a framework is worth importing ahead of this file."""
        return self.is_written_for(sources, file, package)

    def preloads(self) -> list[str]:
        """List the runner's own modules that are slow to import."""
        return []

    def open(self, server: "Server", request: OpenSuite) -> Suite:
        """Open the suite in a worker.

        A runner that must stay on the stack calls `server.serve(suite)`, and never returns.
        """


def has_benchmarks_of_ours(sources: Sources, file: str) -> bool:
    """Tell whether a file is for the native or the pytest kind, whatever else it holds."""
    path = sources.root / file
    asks_for_fixture = re.search(r"\bdef +test\w* *\([^)]*\bbenchmark\b", sources.text(path))
    return bool(asks_for_fixture) or imports_native_api(sources.text(path))


class SuiteRefused(Exception):
    """The suite's runner is absent, or refuses its options.

    On head that is wrong usage. On base it is only a failure, since the change may be its fix.
    """


class CaseFailed(Exception):
    """A failure that has been described already, because its kind or message is special."""

    def __init__(self, failure: Message) -> None:
        super().__init__()
        self.failure = failure
