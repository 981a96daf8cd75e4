"""The kind for commands. A worker runs them whole, and the controller reads their numbers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ci_bench import api
from ci_bench.worker.kinds.command.name import is_command
from ci_bench.worker.kinds.protocol import Kind, Suite
from ci_bench.worker.protocol import ListedFile, OpenSuite
from ci_bench.worker.sources import Sources

if TYPE_CHECKING:
    from ci_bench.worker.server import Server


class CommandKind(Kind):
    name = "command"
    description = ""

    def finds(self, sources: Sources, file: str) -> bool:
        return False  # Only the settings and `--command` name one.

    def claims(self, sources: Sources, file: str) -> bool:
        return is_command(file)

    def open(self, server: "Server", request: OpenSuite) -> Suite:
        import ci_bench.worker.kinds.command.running  # noqa: F401 (it registers its request)

        return _CommandSuite()


class _CommandSuite(Suite):
    """The controller asks for whole runs, and finds the cases in what they give."""

    def list_cases(self, file: str, named_paths: Sequence[str]) -> ListedFile:
        raise TypeError("only a run of a command tells its cases")

    def run(self, file: str, case_id: str, framework: str) -> None:
        raise api.Skipped("a command has no call to set up")
