"""The parent of all workers of one interpreter.

It forks them once it has imported the framework, or starts them afresh. Because it runs no user
code, it is always able to end them when the controller goes away, even by SIGKILL.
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
from typing import NoReturn

from ci_bench.worker import serving
from ci_bench.worker.imports import module_files
from ci_bench.worker.protocol import Channel, Message


class Launcher:
    def __init__(self, connection: socket.socket) -> None:
        self._channel = Channel(connection)
        self._endings: dict[int, int | None] = {}

    def serve(self) -> None:
        try:
            while True:
                # Requests are short and sent one at a time, so each arrives whole.
                content, descriptors, _, _ = socket.recv_fds(self._channel.connection, 1 << 16, 2)
                if not content:
                    return
                request = json.loads(content)
                self._channel.send(getattr(self, request.pop("do"))(*descriptors, **request))
                for descriptor in descriptors:
                    os.close(descriptor)
        except ConnectionError:
            return
        finally:
            for pid in list(self._endings):
                self.stop(pid)

    def preload(self, modules: list[str]) -> Message:
        try:
            for name in modules:
                importlib.import_module(name)
        except Exception:
            return {"forkable": False, "modules": {}}  # A worker will report why.
        gc.freeze()  # Or a collection in each fork would copy every page.
        torch = sys.modules.get("torch")
        return {"forkable": not (torch and torch.cuda.is_initialized()), "modules": module_files()}

    def start(self, connection: int, log: int, fork: bool) -> Message:
        if fork:
            pid = os.fork()
            if pid == 0:
                self._become_worker(connection, log)
        else:
            os.set_inheritable(connection, True)
            pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-m", serving.__name__, str(connection)],
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, log, 1), (os.POSIX_SPAWN_DUP2, log, 2)],
                setpgroup=0,
            )
        self._endings[pid] = None
        return {"pid": pid}

    def poll(self, pid: int) -> Message:
        if self._endings[pid] is None:
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                self._endings[pid] = os.waitstatus_to_exitcode(status)
        return {"ending": self._endings[pid]}

    def stop(self, pid: int) -> Message:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        if self._endings.pop(pid) is None:
            os.kill(pid, signal.SIGKILL)  # It may not lead its group yet, or any more.
            os.waitpid(pid, 0)
        return {}

    def _become_worker(self, connection: int, log: int) -> NoReturn:
        try:
            os.setpgid(0, 0)
            self._channel.connection.close()
            os.dup2(log, 1)
            os.dup2(log, 2)
            serving.serve(connection)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)


if __name__ == "__main__":
    own_connection = socket.socket(fileno=int(sys.argv[1]))
    own_connection.set_inheritable(False)
    Launcher(own_connection).serve()
    os._exit(0)  # Unloading torch takes half a second.
