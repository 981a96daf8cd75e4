"""One pytest session, which stays open for the life of its worker."""

import contextlib
import os
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import pytest

from ci_bench import api
from ci_bench.worker.imports import source_within
from ci_bench.worker.kinds.pytest import fixture, stand_in_modules
from ci_bench.worker.kinds.pytest.collection import LazyCollection
from ci_bench.worker.kinds.pytest.kind import PytestRefusal
from ci_bench.worker.kinds.pytest.options import Overrides, command_line
from ci_bench.worker.kinds.pytest.recognition import code_of
from ci_bench.worker.kinds.pytest.runner import Runner
from ci_bench.worker.kinds.pytest.stand_in import StandIn, withdraw_session


class PytestSession:
    """A plugin that serves the controller's requests in place of pytest's loop over the tests."""

    collection: LazyCollection

    def __init__(
        self, runner: Runner, root: Path, scratch: Path, serve: Callable[[], NoReturn]
    ) -> None:
        self._runner, self._root, self._serve = runner, root, serve
        self._scratch = Path(tempfile.mkdtemp(dir=scratch))
        self._session: pytest.Session | None = None
        self._error: BaseException | None = None
        self.unusable: dict[Path, BaseException] = {}
        """The files for which pytest did not start."""

    def open(self, files: Sequence[Path], arguments: Sequence[str]) -> NoReturn:
        """Start pytest and serve. If a conftest fails, start again without the files below it."""
        sys.dont_write_bytecode = True  # pytest caches its rewritten modules beside their source.
        os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(self._scratch / "hypothesis"))
        stand_in_modules.install()
        while usable := [file for file in files if file not in self.unusable]:
            error = self._start(usable, arguments)
            folder = _folder_of_conftest(error)
            below = [file for file in usable if folder in file.parents]
            if isinstance(error, pytest.skip.Exception):
                error = api.Skipped(str(error.msg))
            elif isinstance(error, pytest.UsageError):
                error = PytestRefusal(_without_usage(str(error)))
            self.unusable |= dict.fromkeys(below or usable, error)
        self._serve()

    def close(self) -> None:
        """Tear down the fixtures that remain, and what the project's hooks have started."""
        with contextlib.ExitStack() as afterwards:
            afterwards.callback(shutil.rmtree, self._scratch, ignore_errors=True)
            if session := self._session:
                config = session.config
                afterwards.callback(self._call_projects_hooks, config, "unconfigure", config=config)
                ending = {"session": session, "exitstatus": pytest.ExitCode.OK}
                afterwards.callback(self._call_projects_hooks, config, "sessionfinish", **ending)
                afterwards.callback(withdraw_session, config)
                session._setupstate.teardown_exact(None)

    def _call_projects_hooks(self, config: pytest.Config, name: str, /, **arguments: Any) -> None:
        """Call only the project's hooks. Those of pytest and its plugins would write reports."""
        hooks = getattr(config.hook, f"pytest_{name}").get_hookimpls()
        others = [one.plugin for one in hooks if not self._is_projects(one.function)]
        config.pluginmanager.subset_hook_caller(f"pytest_{name}", others)(**arguments)

    def _is_projects(self, function: Any) -> bool:
        code = code_of(function)
        return bool(code and source_within(code.co_filename, self._root))

    def _start(self, files: Sequence[Path], arguments: Sequence[str]) -> BaseException:
        """Run pytest. This returns, with the reason, only if pytest stops before it is ready."""
        self.collection, self._error = LazyCollection(files), None
        words = command_line(files, arguments, self._scratch)
        try:
            status = pytest.main(words, [StandIn(), Overrides(), self.collection, self])
        except BaseException as error:
            return error
        return self._error or RuntimeError(f"pytest ended with status {status:d} as it started")

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        # The last fixture of a name wins: ours beats those of plugins, and a conftest can wrap it.
        early_config.pluginmanager.register(fixture)
        early_config.pluginmanager.register(self._runner)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self) -> Iterator[None]:
        self._note((yield))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self) -> Iterator[None]:
        self._note((yield))

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._error = excinfo.value

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._error = excinfo.value  # `pytest.exit` arrives here too.

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> NoReturn:
        self._session = session
        self._serve()

    def _note(self, outcome: Any) -> None:
        """Keep a hook's error, which pytest would only print and turn into an exit status."""
        if outcome.excinfo:
            error = outcome.excinfo[1]
            wrapped = type(error).__name__ == "ConftestImportFailure"
            self._error = error.__cause__ if wrapped else error


def _without_usage(message: str) -> str:
    return message.rpartition(": error: ")[2]


def _folder_of_conftest(error: BaseException) -> Path | None:
    """Find the folder of the conftest that raised `error`, if one did."""
    files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        files.append(error.filename)
    return next((Path(file).parent for file in files if Path(file).name == "conftest.py"), None)
