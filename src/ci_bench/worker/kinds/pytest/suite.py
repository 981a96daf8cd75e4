"""The requests that a worker answers in its own way once it runs pytest."""

import contextlib
import gc
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from ci_bench.worker import process_state
from ci_bench.worker.backends import SEED
from ci_bench.worker.failures import as_wrong_result, describe_failure, missing_module
from ci_bench.worker.kinds.pytest import cases
from ci_bench.worker.kinds.pytest.cases import likeness
from ci_bench.worker.kinds.pytest.collection import Ending, Runner
from ci_bench.worker.kinds.pytest.fixture import Measure, Rounds, Target
from ci_bench.worker.kinds.pytest.session import Suite
from ci_bench.worker.own_devices import DeviceUse, seed_generators
from ci_bench.worker.protocol import Message
from ci_bench.worker.served_call import ServedCall

if TYPE_CHECKING:
    from ci_bench.worker.serving import Requests

_NEVER_CALLED = "the test does not call the benchmark fixture"
_NEEDS_A_SETUP = "it fails once called more often than pedantic says, so give pedantic a setup"


@dataclass
class _Progress:
    """How far the timing of a test got."""

    pedantic: bool = False
    finished: bool = False
    error: BaseException | None = None
    """What the target raised, which the test may have caught."""


class PytestRequests:
    """Each public method is a request; its arguments and its answer are JSON."""

    def __init__(self, worker: "Requests", scratch: str) -> None:
        self._worker = worker
        self._before = process_state.Snapshot()
        self._runner = Runner(lambda: worker.backend.seed(SEED), worker.begin_case)
        self._suite = Suite(self._runner, worker.root, Path(scratch), self._serve)
        self._files: dict[str, dict[str, pytest.Function]] = {}
        self._use = DeviceUse()
        self._sets_settings = False

    def start(self, files: Sequence[str], arguments: Sequence[str]) -> NoReturn:
        paths = (self._worker.root / file for file in files)
        self._suite.open([path for path in paths if path.is_file()], arguments)

    def load(self, file: str) -> Message:
        path = self._worker.root / file
        if error := self._suite.unusable.get(path):
            raise error
        if file not in self._files:
            seed_generators(SEED)
            self._files[file] = cases.by_id(file, self._suite.collection.benchmarks_in(path))
            gc.freeze()  # A full collection of all that was imported would stall a sample.
        return {}

    def discover(self, file: str, named: list[str]) -> Message:
        """What its conftests set counts as the file's doing."""
        root = self._worker.root
        path, folders = root / file, [root / one for one in named]
        if path not in self._suite.unusable and self._suite.collection.is_ignored(path, folders):
            return {"left_out": [file]}
        self.load(file)
        tests = self._files[file]
        deselected = [one for one in self._suite.collection.deselected if one.path == path]
        if deselected and not tests:
            return {"left_out": [file]}
        describer = cases.Describer(root, self._worker.home, file)
        return {
            "cases": [
                {"case": describer.case(*test), "backends": None, "refusal": self._refusal(test[1])}
                for test in tests.items()
            ],
            "likenesses": {key: one for key in tests if (one := likeness(tests[key], root))},
            "left_out": list(cases.by_id(file, deselected)),
            "has_module_fixtures": any(map(cases.has_module_fixture, tests.values())),
            **self._before.changes(),
        }

    def locate(self, file: str, case_id: str) -> Message:
        """Runs the test untimed, to see which device it uses."""
        self._worker.open("cpu", "torch" if "torch" in sys.modules else "python", 0)
        item, use = self._item(file, case_id), self._use
        repeated = False

        def observe(target: Target) -> Any:
            nonlocal repeated
            repeated = bool(target.rounds and not target.setup)
            result = use.observe(target.call_once, (target.function, target.args, target.kwargs))
            return target.call_once() if repeated else result

        use.begin()
        failed = self._run(item, observe).error is not None
        stateful = failed and repeated and self._passes_as_written(item)
        return {
            "target": use.target,
            "unsure": use.unsure,
            "stateful": stateful,
            "failed": failed and not stateful,
            "sets_settings": self._sets_settings,
        }

    def prepare(self, file: str, case_id: str, framework: str) -> Message:
        """The fixture answers this request and the next. What is returned answers the last."""
        item, progress = self._item(file, case_id), _Progress()
        ending = self._run(item, lambda target: self._time(target, progress))
        if ending.skipped is not None:
            return {"skipped": ending.skipped}
        if progress.error and not ending.error and _expects_an_error(item):
            return {"skipped": f"its target is meant to raise {type(progress.error).__name__}"}
        error = ending.error or progress.error
        if error is None and not progress.finished:
            return {"skipped": _NEVER_CALLED}
        if error is None:
            return {"sets_settings": self._sets_settings}
        failure = describe_failure(error, self._worker.root)
        # Its assertions may count the calls.
        if ending.error and progress.pedantic and self._passes_as_written(item):
            if progress.finished:
                return {"sets_settings": self._sets_settings}
            failure["message"] = f"{_NEEDS_A_SETUP} ({failure['message']})"
        elif progress.finished and isinstance(error, AssertionError | pytest.fail.Exception):
            failure = as_wrong_result(failure)
        return {"failure": failure, "missing_module": missing_module(error)}

    def leave(self) -> Message:
        self._suite.close()
        return {}

    def _serve(self) -> NoReturn:
        self._worker.serve({})

    def _time(self, target: Target, progress: _Progress) -> Any:
        worker = self._worker
        progress.pedantic = target.rounds is not None
        worker.served = ServedCall(worker.backend, target.as_call(), worker.root)
        try:
            with contextlib.ExitStack() as scope:
                self._serve_until_finish(target, scope)
        except BaseException as error:
            progress.error = error
            raise
        finally:
            served = worker.served
            del worker.served
            served.tear_down()
            del served
        result = target.call_once()
        progress.finished = True
        return result

    def _serve_until_finish(self, target: Target, scope: contextlib.ExitStack) -> None:
        worker = self._worker
        is_once = target.rounds == Rounds(timed=1, warm_up=0, iterations=1) and not target.setup
        answer = worker.served.declaration() | {"called_once": is_once}
        while (request := worker.conversation.next_request(answer))["do"] != "finish":
            # What the target raises goes to the test, for pytest to tell a skip or an xfail.
            calls_target = request["do"] in ("first_call", "sample")
            answer = worker.carry_out(request) if calls_target else worker.answer(request)
            if request["do"] == "first_call":
                # pytest would keep every warning of every call. Its filters get the first and last.
                scope.enter_context(warnings.catch_warnings())
                warnings.simplefilter("ignore")
            elif request["do"] == "sample":
                target.seconds.append(answer["seconds"])

    def _run(self, item: pytest.Function, measure: Measure) -> Ending:
        ending = self._runner.run(item, measure)
        try:
            self._sets_settings = self._worker.finish()["sets_settings"]
        except Exception:
            if ending.error is None:  # Otherwise it only follows from that one.
                raise
        return ending

    def _passes_as_written(self, item: pytest.Function) -> bool:
        changed = self._sets_settings
        ending = self._run(item, Target.call_as_written)
        self._sets_settings |= changed
        return ending == Ending()

    def _item(self, file: str, case_id: str) -> pytest.Function:
        if case_id not in self._files[file]:
            raise ValueError("this test has another id in each process: give parametrize fixed ids")
        return self._files[file][case_id]

    def _refusal(self, item: pytest.Function) -> str | None:
        callspec = getattr(item, "callspec", None)
        if callspec and self._worker.sweep.keys() & callspec.params.keys():
            return f"--param cannot change {item.originalname}, which pytest parametrizes: use -k"
        return None


def _expects_an_error(item: pytest.Function) -> bool:
    """Any other way of catching it may be hiding a fault."""
    code = cases.code_of(item.function)
    return bool(code and "raises" in code.co_names)
