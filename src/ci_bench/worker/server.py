"""A worker's main loop, which answers the controller's requests until the worker is ended."""

import contextlib
import errno
import faulthandler
import gc
import importlib
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from ci_bench import api
from ci_bench.errors import UsageError
from ci_bench.worker import dependencies, process_state, protocol, reach  # noqa: F401 (they register their requests)
from ci_bench.worker.backends import BACKENDS, Backend, open_backend
from ci_bench.worker.busy_threads import ThreadWatch
from ci_bench.worker.clock import perf_counter
from ci_bench.worker.core_and_heap import shift_heap
from ci_bench.worker.devices.cpu import machine_fingerprint
from ci_bench.worker.devices.device import known_remedy
from ci_bench.worker.failures import describe_failure, volunteer_to_be_killed
from ci_bench.worker.import_times import ImportTimes
from ci_bench.worker.imports import enter_checkout, local_installs, module_files, other_used_files
from ci_bench.worker.kinds import kind_named
from ci_bench.worker.kinds.protocol import CaseFailed, Suite, SuiteRefused
from ci_bench.worker.own_devices import OwnDevices
from ci_bench.worker.parameters import Sweep
from ci_bench.worker.protocol import Channel, Message, Request, Response
from ci_bench.worker.served_call import ServedCall


class Server:
    """Serves one checkout, one backend and one suite. A suite calls its public methods."""

    root: Path
    home: str
    """The project's folder, relative to the root."""
    sweep: Sweep
    first_variables: dict[str, str]
    """The environment before any of the project's code has run."""
    backend: Backend
    _suite: Suite

    def __init__(self, descriptor: int, import_times: ImportTimes) -> None:
        self._channel = Channel(socket.socket(fileno=descriptor))
        self._channel.connection.set_inheritable(False)
        self._pid = os.getpid()
        self.root = Path.cwd()
        self.changed_settings = False
        """Whether a case has changed its framework's settings, which later cases would meet."""
        self._compiled = False
        self._settings_before_case: dict[str, object] | None = None
        self._served: ServedCall | None = None
        self._case_scope = contextlib.ExitStack()
        self._padding = shift_heap()
        self._reported_modules: set[str] = set()
        self.import_times = import_times
        self._opening = contextlib.ExitStack()
        self._threads = ThreadWatch()
        self._file = ""
        self._time_limit: float | None = None
        self._empty_caches: dict[str, str] = {}
        self._set_up_started = self._set_up_seconds = 0.0

    def serve(self, suite: Suite | None = None) -> NoReturn:
        """Answer requests for ever. A suite passes itself, which answers its `OpenSuite`."""
        response: Response | None = None
        if suite:
            self._opening.close()
            self._suite, response = suite, {"reply": None}
        while True:
            response = self.respond(self._next_request(response))

    def begin_case(self) -> None:
        """Seed the frameworks and move the heap. `end_case` undoes what the case then sets."""
        self._padding += shift_heap()
        self._settings_before_case = process_state.framework_settings() or {}
        self._case_scope.enter_context(self.backend.case_scope())
        self._case_scope.callback(gc.collect)

    def measure(
        self,
        call: api.Call,
        *,
        called_once: bool = False,
        respond: Callable[[Request[Any]], Response] | None = None,
    ) -> None:
        """Answer `Prepare`, and serve requests on `call` until the controller sends `Finish`.

        A suite can pass its own `respond`, to see the requests or to let an error reach a test.
        """
        self._set_up_seconds = perf_counter() - self._set_up_started
        os.environ.update(self._empty_caches)  # The project may have named lasting ones since.
        self._served = ServedCall(self.backend, call, self.root, compiled=self._compiled)
        try:
            response: Response = {"reply": self._served.declaration(called_once)}
            while not isinstance(request := self._next_request(response), protocol.Finish):
                response = (respond or self.respond)(request)
        finally:
            served, self._served = self._served, None
            served.tear_down()

    def end_case(self) -> None:
        self._case_scope.close()
        self.backend.synchronise()
        before, self._settings_before_case = self._settings_before_case, None
        self.changed_settings |= before is not None and process_state.settings_differ(before)

    def limit_time(self, seconds: float | None) -> None:
        """Give each request this long from now on, in place of the timeout. None undoes that."""
        if seconds != self._time_limit and os.getpid() == self._pid:
            self._channel.send({"time_limit": None if seconds is None else float(seconds)})
            self._time_limit = seconds

    def respond(self, request: Request[Any]) -> Response:
        try:
            return {"reply": self.carry_out(request)}
        except api.Skipped as skipped:
            return {"skipped": str(skipped)}
        except UsageError as error:
            return {"usage_error": str(error)}
        except CaseFailed as failed:
            return {"failure": failed.failure}
        except BaseException as error:
            return {"failure": self.describe(error)}

    def describe(self, error: BaseException) -> Message:
        """Describe an error with the fields of the controller's `WorkerFailure`."""
        first_line = (
            str(error).strip().partition("\n")[0] if isinstance(error, SuiteRefused) else None
        )
        failure = describe_failure(error, self.root)
        return failure | {
            # subprocess and multiprocessing tell how a child ended only in their message.
            "killed": "SIGKILL" in failure["message"],
            "disk_full": isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT),
            "remedy": known_remedy(error),
            "import_failed": isinstance(error, ImportError),
            "missing_module": error.name if isinstance(error, ModuleNotFoundError) else None,
            "refusal": first_line and first_line.replace(f"{self.root}/", ""),
        }

    def carry_out(self, request: Request[Any]) -> Any:
        match request:
            case protocol.EnterCheckout():
                return self._enter(request)
            case protocol.EmptyCaches(folder, framework):
                self._empty_caches = process_state.empty_cache_variables(Path(folder), framework)
                os.environ.update(self._empty_caches)
            case protocol.Preload(modules):
                for name in modules:
                    with contextlib.suppress(Exception):  # The file's own import will tell.
                        importlib.import_module(name)
            case protocol.ImportModule(name):
                importlib.import_module(name)
            case protocol.OpenBackend():
                self.open_backend(request)
            case protocol.FindExclusiveDevice(backend, device_id):
                return BACKENDS[backend].device.exclusive_identity(device_id)
            case protocol.ProbeBackend():
                return self._probe()
            case protocol.NewModules():
                added = module_files(besides=self._reported_modules)
                self._reported_modules.update(sys.modules)
                return other_used_files() | added
            case protocol.LocalInstalls():
                return local_installs()
            case protocol.ReadMemoryUse():
                return self._memory_use()
            case protocol.ReadMemoryLevel():
                return self.backend.memory_gauge().level()
            case protocol.OpenSuite(kind):
                # What the suite loads as it opens, such as a conftest, counts as its files' doing.
                self._state_before_file = process_state.Snapshot()
                with self._opening:
                    self._opening.enter_context(self.import_times.recording(None))
                    self._suite = kind_named(kind).open(self, request)
            case protocol.CloseSuite():
                self._suite.close()
            case protocol.LoadFile(file):
                with self.import_times.recording(file):
                    self._suite.load(file)
                gc.freeze()  # A full collection of all that was imported would stall a sample.
            case protocol.ListCases():
                return self._list_cases(request)
            case protocol.LocateCase(file, case_id):
                return self._suite.locate(file, case_id)
            case protocol.Prepare(file, case_id, framework):
                self._threads.reset()
                self._file, self._set_up_started = file, perf_counter()
                # `measure` answers this request, so what is returned here answers `Finish`.
                self._suite.run(file, case_id, framework)
                return self.carry_out(protocol.Finish())
            case protocol.Finish():
                self.end_case()
                return self.changed_settings
            case protocol.ReadFindings():
                return self._findings()
            case protocol.FindBusyThread():
                return self._threads.finds_busy_thread()
            case protocol.Task():
                return request.carry_out(self)
            case _:
                assert self._served, f"{type(request).__name__} needs a case that is set up"
                return self._served.carry_out(request)
        return None

    def open_backend(self, request: protocol.OpenBackend) -> None:
        self.backend = open_backend(request.backend, request.framework, request.device_id)
        if request.watch_other_devices:
            self.backend = OwnDevices(self.backend)
        self._compiled = BACKENDS[request.backend].compiled
        self.backend.explain_crashes()

    def _next_request(self, response: Response | None) -> Request[Any]:
        """Answer the last request, and wait for the next. Exit once the controller has gone."""
        if os.getpid() != self._pid:
            os._exit(0)  # A benchmark has forked, and its child must not answer as well.
        try:
            with self._threads.idle():  # Sending lets other threads run, so it counts too.
                if response is not None:
                    self._channel.send(response)
                return protocol.parse_request(self._channel.receive())
        except (EOFError, ConnectionError):
            os._exit(0)

    def _enter(self, request: protocol.EnterCheckout) -> None:
        self.root, self.home, self.sweep = Path(request.root), request.home, request.sweep
        os.chdir(self.root / self.home)
        os.environ.update(request.variables)
        sys.argv[1:] = []
        process_state.prepare_frameworks()
        enter_checkout(self.root, request.import_paths, Path(request.working_tree))
        self.first_variables = dict(os.environ)

    def _probe(self) -> protocol.Probed:
        import ci_bench.worker.quick_test  # noqa: F401 (it registers the requests that come next)

        backend = self.backend
        backend.probe(self._compiled)
        return {
            "fingerprint": machine_fingerprint() | backend.fingerprint(),
            "notes": backend.notes,
            "identity": backend.identity(),
            "other_identities": backend.other_identities(),
            "has_tracer": backend.has_tracer,
            "is_exclusive": backend.is_exclusive(),
            "peak_bandwidth": backend.peak_bandwidth(),
        }

    def _findings(self) -> protocol.Findings:
        assert self._served
        return self._served.findings() | {
            "import_seconds": self.import_times.seconds_for(self._file, self.root),
            "set_up_seconds": self._set_up_seconds,
        }

    def _memory_use(self) -> protocol.MemoryUse:
        unit = 1 if sys.platform == "darwin" else 1024
        host_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        device = self.backend.memory()
        return {
            "host_peak": host_peak,
            "device_peak": device.peak,
            "device_free": device.free,
            "device_limit": device.limit,
        }

    def _list_cases(self, request: protocol.ListCases) -> protocol.ListedFile:
        with self.import_times.recording(request.file):
            listed = self._suite.list_cases(request.file, request.named_paths)
        if request.file not in listed.get("left_out", ()):
            changes = self._state_before_file.changes()
            self._state_before_file = process_state.Snapshot()
            listed["sets_variables"] = changes["sets_variables"]
            listed["needs_own_workers"] = (
                listed.get("needs_own_workers") or changes["sets_settings"]
            )
        return listed


def serve(descriptor: int, import_times: ImportTimes) -> NoReturn:
    volunteer_to_be_killed()
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)  # The controller sends this to see where a case hangs.
    Server(descriptor, import_times).serve()
