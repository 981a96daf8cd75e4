"""Listing, locating and measuring the tests of a pytest suite, inside a worker."""

import contextlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NoReturn

import pytest
from _pytest.assertion import rewrite

from ci_bench import api
from ci_bench.worker.backends import SEED, backend_for_locating
from ci_bench.worker.failures import as_wrong_result
from ci_bench.worker.kinds.native import FILE_NAME as NATIVE_NAME
from ci_bench.worker.kinds.protocol import CaseFailed, Suite
from ci_bench.worker.kinds.pytest import cases
from ci_bench.worker.kinds.pytest.kind import PytestKind
from ci_bench.worker.kinds.pytest.recognition import code_of
from ci_bench.worker.kinds.pytest.runner import Ending, Runner
from ci_bench.worker.kinds.pytest.session import PytestSession
from ci_bench.worker.kinds.pytest.timed_function import OnBenchmark, Rounds, TimedFunction
from ci_bench.worker.own_devices import DeviceUse, seed_generators
from ci_bench.worker.protocol import (
    FirstCall,
    ListedCase,
    ListedFile,
    Located,
    OpenBackend,
    OpenSuite,
    Request,
    Response,
    Sample,
)

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

_ASSERTIONS = (AssertionError, pytest.fail.Exception)
_NEVER_CALLED = "the test does not call the benchmark fixture"
_NEEDS_A_SETUP = "it fails once called more often than pedantic says, so give pedantic a setup"
_PASSES_ONCE = "this marked test passes once, but fails when it is repeated"
_STATEFUL = (
    "ci-bench calls more often than pedantic says, and these pass only as written: {}. "
    "If a call changes the work of the next, give pedantic a setup."
)


@dataclass
class _Timing:
    """How far the timing of a test got."""

    pedantic: bool = False
    is_whole_test: bool = False
    has_passed_once: bool = False
    finished: bool = False
    error: BaseException | None = None
    """What the timed function raised, which the test may have caught."""


class PytestSuite(Suite):
    def __init__(self, server: "Server", request: OpenSuite) -> None:
        self._server, self._request = server, request
        self._runner = Runner(lambda: server.backend.seed(SEED), server.begin_case)
        scratch = Path(request.scratch)
        self._session = PytestSession(
            self._runner, server.root, scratch, lambda: server.serve(self)
        )
        self._files: dict[str, dict[str, pytest.Function]] = {}
        self._device_use = DeviceUse(PytestKind.runner_packages)

    def serve(self) -> NoReturn:
        """Start pytest, from inside which every later request is answered."""
        # pytest reads rewritten tests from the working tree's __pycache__, and base has none.
        self._server.import_times.leave_out(rewrite, "_rewrite_test")
        paths = (self._server.root / file for file in self._request.files)
        self._session.open([path for path in paths if path.is_file()], self._request.arguments)

    def close(self) -> None:
        self._session.close()

    def load(self, file: str) -> None:
        path = self._server.root / file
        if error := self._session.unusable.get(path):
            raise error
        if file not in self._files:
            seed_generators(SEED)
            self._files[file] = cases.by_id(file, self._session.collection.benchmarks_in(path))

    def list_cases(self, file: str, named_paths: Sequence[str]) -> ListedFile:
        root, session = self._server.root, self._session
        path, named = root / file, [root / given for given in named_paths]
        if path not in session.unusable and session.collection.is_ignored(path, named):
            return {"left_out": [file]}
        try:
            self.load(file)
        except (Exception, api.Skipped):
            is_wanted = path in named or path.match(NATIVE_NAME) or _has_mark(path)
            if is_wanted or path in session.unusable or session.collection.offers_fixture(path):
                raise
            return {"cases": []}  # It is broken, but none of its tests could be a benchmark.
        tests = self._files[file]
        deselected = [item for item in session.collection.deselected if item.path == path]
        if deselected and not tests:
            return {"cases": [], "left_out": [file]}
        describer = cases.Describer(root, self._server.home, file)
        listed: list[ListedCase] = [
            {
                "case": describer.case(case_id, item),
                "sweep_error": self._sweep_error(item),
                "param_digest": cases.param_digest(item, root),
            }
            for case_id, item in tests.items()
        ]
        # pytest cannot import two modules of one name into one process.
        has_namesake = [PurePosixPath(other).name for other in self._request.files].count(path.name)
        return {
            "cases": listed,
            "left_out": list(cases.by_id(file, deselected)),
            "needs_own_workers": has_namesake > 1
            or any(map(cases.has_module_fixture, tests.values())),
        }

    def locate(self, file: str, case_id: str) -> Located:
        self._server.open_backend(OpenBackend(*backend_for_locating(), 0, watch_other_devices=True))
        item, use = self._item(file, case_id), self._device_use
        repeated = False

        def observe(timed: TimedFunction) -> Any:
            nonlocal repeated
            repeated = bool(timed.rounds and not timed.setup)
            result = use.observe(timed.call_once, (timed.function, timed.args, timed.kwargs))
            return timed.call_once() if repeated else result

        use.begin()
        failed = self._run(item, observe).error is not None
        stateful = failed and repeated and self._passes_as_written(item)
        return {
            "target": (use.backend, use.framework) if use.backend and use.framework else None,
            "failed": failed and not stateful,
            "unsure": use.unsure,
            "changed_settings": self._server.changed_settings,
            "caveat": _STATEFUL if stateful else None,
        }

    def run(self, file: str, case_id: str, framework: str) -> None:
        item, timing = self._item(file, case_id), _Timing()
        ending = self._run(item, lambda timed: self._measure(timed, timing))
        if ending.skipped is not None:
            raise api.Skipped(ending.skipped)
        if timing.error and not ending.error and _expects_an_error(item):
            raise api.Skipped(f"its target is meant to raise {type(timing.error).__name__}")
        error = ending.error or timing.error
        if error is None:
            if timing.finished:
                return
            raise api.Skipped(_NEVER_CALLED)
        failure = self._server.describe(error)
        # The test's assertions may count the calls, of which ci-bench makes more than it asked for.
        if ending.error and timing.pedantic and self._passes_as_written(item):
            if timing.finished:
                return
            failure["message"] = f"{_NEEDS_A_SETUP} ({failure['message']})"
        elif timing.is_whole_test and timing.has_passed_once and timing.error:
            failure["message"] = f"{_PASSES_ONCE} ({failure['message']})"
        elif (timing.finished or timing.is_whole_test) and isinstance(error, _ASSERTIONS):
            failure = as_wrong_result(failure)
        raise CaseFailed(failure)

    def _measure(self, timed: TimedFunction, timing: _Timing) -> Any:
        """Serve the controller from inside the fixture, then give the test one more result."""
        server = self._server
        timing.pedantic, timing.is_whole_test = timed.rounds is not None, timed.is_whole_test
        called_once = timed.rounds == Rounds(timed=1, warm_up=0, iterations=1) and not timed.setup

        def respond(request: Request[Any]) -> Response:
            if not isinstance(request, FirstCall | Sample):
                return server.respond(request)
            # What the function raises goes to the test, so that pytest can tell a skip or an xfail.
            reply = server.carry_out(request)
            timing.has_passed_once = True
            if isinstance(request, Sample):
                timed.seconds.append(reply["seconds"])
            else:
                # pytest would keep every warning of every call, so it sees only the first and last.
                scope.enter_context(warnings.catch_warnings())
                warnings.simplefilter("ignore")
            return {"reply": reply}

        try:
            with contextlib.ExitStack() as scope:
                server.measure(timed.as_call(), called_once=called_once, respond=respond)
        except BaseException as error:
            timing.error = error
            raise
        result = None if timed.is_whole_test else timed.call_once()
        timing.finished = True
        return result

    def _run(self, item: pytest.Function, on_benchmark: OnBenchmark) -> Ending:
        ending = self._runner.run(item, on_benchmark)
        try:
            self._server.end_case()
        except Exception:
            if ending.error is None:  # Otherwise this error only follows from the test's own.
                raise
        return ending

    def _passes_as_written(self, item: pytest.Function) -> bool:
        return self._run(item, TimedFunction.call_as_written) == Ending()

    def _item(self, file: str, case_id: str) -> pytest.Function:
        if case_id not in self._files[file]:
            raise ValueError("this test has another id in each process: give parametrize fixed ids")
        return self._files[file][case_id]

    def _sweep_error(self, item: pytest.Function) -> str | None:
        callspec = getattr(item, "callspec", None)
        if callspec and self._server.sweep.keys() & callspec.params.keys():
            return f"--param cannot change {item.originalname}, which pytest parametrizes: use -k"
        return None


def _has_mark(path: Path) -> bool:
    from ci_bench.worker.kinds.pytest.search import has_mark  # Only a broken file needs it.

    return has_mark(path.read_text("utf-8", "replace"))


def _expects_an_error(item: pytest.Function) -> bool:
    """Tell whether the test uses `pytest.raises`. Any other way of catching may hide a fault."""
    code = code_of(item.function)
    return bool(code and "raises" in code.co_names)
