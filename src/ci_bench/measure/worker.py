"""The controller's end of a worker: it sends requests, waits, and explains the worker's death."""

import contextlib
import os
import signal
import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.measure.interpreter import Interpreter
from ci_bench.measure.worker_log import WorkerLog
from ci_bench.model.run import Failure
from ci_bench.worker.failures import cause_of_abort, kills_so_far, out_of_memory_line, shorten
from ci_bench.worker.kinds import RUNNER_PACKAGES
from ci_bench.worker.protocol import Channel, CloseSuite, Reply, Request, Response

_POLL_SECONDS = 0.5
_NOT_THE_USERS = (
    *("/ci_bench/worker/", "<frozen ", "Extension modules:"),
    *(f"/{package}/" for package in RUNNER_PACKAGES),
)


class WorkerFailure(Failure):
    """A failure with the facts that the controller decides by. They are not saved."""

    import_failed: bool = Field(default=False, exclude=True)
    missing_module: str | None = Field(default=None, exclude=True)
    refusal: str | None = Field(default=None, exclude=True)
    """Why the suite's runner would not start."""
    remedy: str | None = Field(default=None, exclude=True)
    """What `doctor` should advise, where ci-bench itself has refused a backend."""
    killed: bool = Field(default=False, exclude=True)
    """Whether SIGKILL ended the worker or its child, as it does when memory runs out."""


@dataclass(frozen=True)
class Stop:
    """Why a request has no reply: either a failure or a skip."""

    failure: WorkerFailure | None = None
    skipped: str | None = None


class Stopped(Exception):
    """One or more workers failed or skipped instead of replying."""

    def __init__(self, stops: "dict[Worker, Stop]") -> None:
        super().__init__()
        self.stops = stops

    @property
    def stop(self) -> Stop:
        return next(iter(self.stops.values()))


class Worker:
    def __init__(
        self, interpreter: Interpreter, root: Path, *, fork: bool, on_wait: Callable[[], None]
    ) -> None:
        self._interpreter = interpreter
        self._root = root
        self._on_wait = on_wait
        self._earlier_kills = kills_so_far()
        self._log = WorkerLog()
        ours, theirs = socket.socketpair()
        with theirs:
            self.pid = interpreter.start(theirs, self._log.descriptor, fork=fork)
        ours.settimeout(_POLL_SECONDS)
        self._channel = Channel(ours)
        self._sent_at = 0.0
        self._busy = False
        self._own_timeout: float | None = None
        """The time that the current case allows itself, which replaces any other."""
        self.alive = True
        self.teardown_timeout: float | None = None
        """This is set once a suite is open, since closing the worker must then close the suite."""

    def ask(self, request: Request[Reply], timeout: float) -> Reply:
        """Send a request and return its reply. Raise Stopped if there is none."""
        self.send(request)
        reply: Reply = self.receive(timeout)
        return reply

    def send(self, request: Request[Any]) -> None:
        self._sent_at, self._busy = time.monotonic(), True
        with contextlib.suppress(ConnectionError):  # `receive` finds out how the worker died.
            self._channel.send(request.as_message())

    def receive(self, timeout: float) -> Any:
        """Return the reply to the last request, from whose sending `timeout` counts."""
        response = self._wait(timeout)
        self._busy = False
        if failure := self._log.take_device_failure():
            # A time is then that of undone work, and an error or a skip may only follow from it.
            response = {"failure": failure | {"details": self._for_users(failure["details"])}}
        if "reply" in response:
            return response["reply"]
        if "usage_error" in response:
            raise UsageError(response["usage_error"])
        if "skipped" in response:
            raise Stopped({self: Stop(skipped=response["skipped"])})
        if response["failure"].get("disk_full"):  # That is the machine's failure, not the case's.
            raise InfrastructureError(f"a disk is full: {response['failure']['message']}")
        raise Stopped({self: Stop(WorkerFailure.model_validate(response["failure"]))})

    def forget_output(self) -> None:
        """Empty the log, so that a crash shows only what the next case has printed."""
        self._log.clear()

    def close(self) -> None:
        """End the worker and its whole process group."""
        if self.alive and self.teardown_timeout and not self._busy:
            with contextlib.suppress(Stopped):  # No case is left to blame.
                self.ask(CloseSuite(), self.teardown_timeout)
        if self.alive:
            self.alive = False
            self._channel.connection.close()
            self._log.close()
            self._interpreter.stop(self.pid)

    def _wait(self, timeout: float) -> Response:
        while True:
            hung_up = False
            try:
                response: Response = self._channel.receive()
                if "time_limit" not in response:
                    return response
                self._own_timeout, self._sent_at = response["time_limit"], time.monotonic()
                continue
            except TimeoutError:
                pass
            except (EOFError, ValueError):
                hung_up = True
            # A child can hold the socket open after the worker has died, so ask the launcher too.
            exit_code = self._interpreter.exit_code(self.pid)
            if exit_code is not None:
                raise self._death(self._cause_of(exit_code))
            limit = self._own_timeout or timeout
            if time.monotonic() - self._sent_at > limit:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self.pid, signal.SIGUSR1)  # This makes it print its stack.
                time.sleep(0.1)
                message = f"no answer in {limit:g} s"
                raise self._death(WorkerFailure(kind="timeout", message=message))
            if hung_up:
                time.sleep(0.02)
            self._log.trim()
            self._on_wait()

    def _cause_of(self, exit_code: int) -> WorkerFailure:
        killed = exit_code == -signal.SIGKILL
        if killed and kills_so_far() > self._earlier_kills:
            message = "memory ran out, and the kernel killed the worker"
            return WorkerFailure(kind="oom", message=message)
        output = self._log.tail()
        if exit_code == -signal.SIGABRT and (cause := cause_of_abort(output)):
            return WorkerFailure.model_validate(cause)
        last_words = out_of_memory_line(output)
        if exit_code == -signal.SIGSEGV and last_words:
            return WorkerFailure(kind="oom", message=last_words)
        return WorkerFailure(kind="crash", message=_describe_exit(exit_code), killed=killed)

    def _death(self, failure: WorkerFailure) -> Stopped:
        details = self._for_users(self._log.tail())
        self.close()
        return Stopped({self: Stop(failure.model_copy(update={"details": details}))})

    def _for_users(self, output: str) -> str:
        lines = output.replace(f"{self._root}/", "").splitlines()
        return shorten("\n".join(one for one in lines if not any(m in one for m in _NOT_THE_USERS)))


def ask_all(workers: Sequence[Worker], request: Request[Reply], timeout: float) -> list[Reply]:
    """Have all the workers answer at the same time. Never use this for what is timed."""
    for worker in workers:
        worker.send(request)
    replies = []
    stops: dict[Worker, Stop] = {}
    for worker in workers:
        try:
            replies.append(worker.receive(timeout))
        except Stopped as stopped:
            stops |= stopped.stops
    if stops:
        raise Stopped(stops)
    return replies


def _describe_exit(exit_code: int) -> str:
    if exit_code >= 0:
        return f"the worker exited with status {exit_code}"
    names = {int(known): known.name for known in signal.Signals}
    hint = ", as when memory runs out" if -exit_code == signal.SIGKILL else ""
    return f"the worker was killed by {names.get(-exit_code, f'signal {-exit_code}')}{hint}"
