"""The parent of all workers of one interpreter.

It forks them, with or without a framework imported, or starts them afresh. Because it runs none of
the project's code, it is able to end them when the controller goes away, even by SIGKILL.
"""

import contextlib
import gc
import importlib
import json
import os
import signal
import socket
import sys
import traceback
from collections.abc import Sequence
from typing import Any, NoReturn

from ci_bench.worker import protocol, server
from ci_bench.worker.import_times import ImportTimes
from ci_bench.worker.imports import module_files
from ci_bench.worker.process_state import can_fork
from ci_bench.worker.withheld import watch_look_ups

_MODULE = "ci_bench.worker.launcher"
_AS_WORKER = "--worker"


class Launcher:
    def __init__(self, connection: socket.socket) -> None:
        self._channel = protocol.Channel(connection)
        self._exit_codes: dict[int, int | None] = {}
        self._import_times = ImportTimes()

    def serve(self) -> None:
        try:
            while True:
                # Requests are short and sent one at a time, so each arrives whole.
                content, descriptors, _, _ = socket.recv_fds(self._channel.connection, 1 << 16, 2)
                if not content:
                    return
                request = protocol.parse_request(json.loads(content))
                self._channel.send({"reply": self._carry_out(request, descriptors)})
                for descriptor in descriptors:
                    os.close(descriptor)
        except ConnectionError:
            return
        finally:
            for pid in list(self._exit_codes):
                self._stop(pid)

    def _carry_out(self, request: protocol.Request[Any], descriptors: list[int]) -> Any:
        match request:
            case protocol.PreloadForForks(modules, dependencies):
                return self._preload(modules, dependencies)
            case protocol.StartWorker(fork):
                connection, log = descriptors
                return self._start(connection, log, fork)
            case protocol.PollWorker(pid):
                return self._poll(pid)
            case protocol.StopWorker(pid):
                return self._stop(pid)

    def _preload(self, modules: Sequence[str], dependencies: Sequence[str]) -> protocol.Preloaded:
        try:
            for name in modules:
                importlib.import_module(name)
            with self._import_times.recording_ahead():
                for name in dependencies:
                    importlib.import_module(name)
        except Exception:
            return {"forkable": False, "modules": {}}  # A worker will report why.
        gc.freeze()  # Otherwise a garbage collection in each fork would copy every page.
        return {"forkable": can_fork(), "modules": module_files()}

    def _start(self, connection: int, log: int, fork: bool) -> int:
        if fork:
            pid = os.fork()
            if pid == 0:
                self._become_worker(connection, log)
        else:
            os.set_inheritable(connection, True)
            pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-m", _MODULE, _AS_WORKER, str(connection)],
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, log, 1), (os.POSIX_SPAWN_DUP2, log, 2)],
                setpgroup=0,
            )
        self._exit_codes[pid] = None
        return pid

    def _poll(self, pid: int) -> int | None:
        if self._exit_codes[pid] is None:
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                self._exit_codes[pid] = os.waitstatus_to_exitcode(status)
        return self._exit_codes[pid]

    def _stop(self, pid: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        if self._exit_codes.pop(pid) is None:
            os.kill(pid, signal.SIGKILL)  # It may not lead its group yet, or any more.
            os.waitpid(pid, 0)

    def _become_worker(self, connection: int, log: int) -> NoReturn:
        try:
            os.setpgid(0, 0)
            self._channel.connection.close()
            os.dup2(log, 1)
            os.dup2(log, 2)
            server.serve(connection, self._import_times)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)


if __name__ == "__main__":
    watch_look_ups()
    if sys.argv[1] == _AS_WORKER:
        server.serve(int(sys.argv[2]), ImportTimes())
    own_connection = socket.socket(fileno=int(sys.argv[1]))
    own_connection.set_inheritable(False)
    sys.argv[1:] = []  # A preloaded package may parse them, and a worker has none.
    Launcher(own_connection).serve()
    os._exit(0)  # Unloading torch takes half a second.
