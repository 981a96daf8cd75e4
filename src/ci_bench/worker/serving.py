"""A worker: answers the controller's requests, one at a time, until it is ended."""

import contextlib
import faulthandler
import gc
import importlib.util
import os
import resource
import signal
import sys
from pathlib import Path
from typing import NoReturn, cast

from ci_bench import api
from ci_bench.errors import UsageError
from ci_bench.worker import process_state
from ci_bench.worker.backends import BACKENDS, Backend, open_backend
from ci_bench.worker.devices.cpu import machine_fingerprint
from ci_bench.worker.failures import (
    PytestRefusal,
    describe_failure,
    missing_module,
    volunteer_to_be_killed,
)
from ci_bench.worker.imports import enter_checkout, local_installs, module_files, native_libraries
from ci_bench.worker.kinds import native as discovery
from ci_bench.worker.own_devices import OwnDevices
from ci_bench.worker.parameters import Sweep
from ci_bench.worker.placement import shift_heap
from ci_bench.worker.protocol import Conversation, Message
from ci_bench.worker.served_call import ServedCall


class Requests:
    """Each method up to `serve` is a request; its arguments and its answer are JSON."""

    backend: Backend
    served: ServedCall
    """Between `prepare` and `finish`. It answers the requests that are about one callable."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._pytest: object = None
        self._runs_tests = False
        self.root, self.home = Path.cwd(), "."
        self.sweep: Sweep = {}
        self._compiled = False
        self._settings: object = None
        self._files: dict[str, dict[tuple[str, str], discovery.LoadedCase]] = {}
        self._case = contextlib.ExitStack()
        self._padding = shift_heap()
        self._reported: set[str] = set()

    def enter(
        self,
        root: str,
        home: str,
        import_paths: list[str],
        working_tree: str,
        env: dict[str, str],
        sweep: Sweep,
        runs_tests: bool,
    ) -> Message:
        self._runs_tests = runs_tests
        self.root, self.home, self.sweep = Path(root), home, sweep
        os.chdir(self.root / home)
        os.environ.update(env)
        sys.argv[1:] = []
        enter_checkout(self.root, import_paths, Path(working_tree))
        return {}

    def open(self, backend: str, framework: str, device_id: int) -> Message:
        self.backend = open_backend(backend, framework, device_id)
        if self._runs_tests:
            self.backend = cast(Backend, OwnDevices(self.backend))
        self._compiled = BACKENDS[backend].compiled
        self.backend.explain_crashes()
        return {}

    def probe(self) -> Message:
        self.backend.probe(self._compiled)
        fingerprint = machine_fingerprint() | self.backend.fingerprint()
        backend = self.backend
        return {"fingerprint": fingerprint, "notes": backend.notes, "identity": backend.identity()}

    def start_pytest(self, files: list[str], arguments: list[str], scratch: str) -> NoReturn:
        """It is answered, as every later request is, from inside pytest's session."""
        if importlib.util.find_spec("pytest") is None:
            raise PytestRefusal(f"{sys.executable} lacks it; install it, or exclude the file")
        from ci_bench.worker.kinds.pytest.suite import PytestRequests

        self._pytest = requests = PytestRequests(self, scratch)
        requests.start(files, arguments)

    def load(self, file: str) -> Message:
        if file not in self._files:
            self._files[file] = discovery.load_file(self.root, file, self.sweep)
            gc.freeze()  # A full collection of all that was imported would stall a sample.
        return {}

    def preload(self, modules: list[str]) -> Message:
        for name in modules:
            with contextlib.suppress(Exception):  # The file's own import will tell.
                importlib.import_module(name)
        return {}

    def discover(self, file: str) -> Message:
        before = process_state.Snapshot()
        self.load(file)
        return {
            "cases": discovery.describe(
                self.root, self.home, file, list(self._files[file].values())
            ),
            **before.changes(),
        }

    def prepare(self, file: str, case_id: str, framework: str) -> Message:
        case = self._files[file].get((case_id, framework))
        if case is None:
            raise ValueError(
                "this case has another id in each process: a parameter's text must not vary; "
                'name the values with a dict, such as {"small": value}'
            )
        self.begin_case()
        made = case.benchmark.function(self.backend.device, **case.values)
        if not (isinstance(made, api.Call) or callable(made)):
            raise TypeError(
                f"{case.benchmark.name} must return the callable to time, or a Call, "
                f"not {type(made).__name__}"
            )
        call = made if isinstance(made, api.Call) else api.Call(made)
        self.served = ServedCall(self.backend, call, self.root, compiled=self._compiled)
        self._case.callback(delattr, self, "served")
        self._case.callback(self.served.tear_down)
        return self.served.declaration()

    def memory_level(self) -> Message:
        """Asked after `finish`: what a case has given back by then was its own."""
        return {"bytes": self.backend.memory_gauge().level()}

    def memory(self) -> Message:
        unit = 1 if sys.platform == "darwin" else 1024
        device = self.backend.memory()
        host_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        return {"host_peak": host_peak, "device_peak": device.peak, "device_free": device.free}

    def finish(self) -> Message:
        self._case.close()
        self.backend.synchronise()
        before, self._settings = self._settings, None
        changed = before is not None and process_state.framework_settings() != before
        return {"sets_settings": changed}

    def modules(self) -> Message:
        """Those imported since it was last asked."""
        added = module_files(besides=self._reported)
        self._reported.update(sys.modules)
        return {"modules": native_libraries() | added}

    def installs(self) -> Message:
        return {"installs": local_installs()}

    def serve(self, answer: Message | None = None) -> NoReturn:
        """`answer` is to the request that is under way."""
        while True:
            answer = self.answer(self.conversation.next_request(answer))

    def answer(self, request: Message) -> Message:
        try:
            return self.carry_out(request)
        except api.Skipped as skipped:
            return {"skipped": str(skipped)}
        except UsageError as error:
            return {"usage": str(error)}
        except BaseException as error:
            failure = describe_failure(error, self.root)
            return {"failure": failure, "missing_module": missing_module(error)}

    def carry_out(self, request: Message) -> Message:
        arguments = dict(request)
        name = arguments.pop("do")
        server = next((one for one in (self._pytest, self) if hasattr(one, name)), None)
        answer: Message = getattr(server or self.served, name)(**arguments)
        return answer

    def begin_case(self) -> None:
        """`finish` undoes it."""
        self._padding += shift_heap()
        self._settings = process_state.framework_settings()
        self._case.enter_context(self.backend.case_scope())
        self._case.callback(gc.collect)


def serve(descriptor: int) -> NoReturn:
    volunteer_to_be_killed()
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)  # The controller asks where a hung case is.
    Requests(Conversation(descriptor)).serve()


if __name__ == "__main__":
    serve(int(sys.argv[1]))
