"""The controller's end of a worker: asks, waits, and explains its death."""

import contextlib
import os
import signal
import socket
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ci_bench.errors import UsageError
from ci_bench.measure.interpreter import Interpreter
from ci_bench.model.run import Failure
from ci_bench.worker.failures import PYTEST_FOLDERS, kills_so_far, out_of_memory_line, shorten
from ci_bench.worker.protocol import Channel, Message

_POLL_SECONDS = 0.5
_LOG_TAIL_BYTES = 1 << 14


@dataclass(frozen=True)
class Stop:
    """Why a request has no answer: a failure, or a skip."""

    failure: Failure | None = None
    skipped: str | None = None
    missing_module: str | None = None


class Stopped(Exception):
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
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        ours, theirs = socket.socketpair()
        with theirs:
            self.pid = interpreter.start(theirs, self._log.fileno(), fork=fork)
        ours.settimeout(_POLL_SECONDS)
        self._channel = Channel(ours)
        self._sent_at = 0.0
        self._busy = False
        self.alive = True
        self.teardown_timeout: float | None = None
        """Set once it runs pytest, whose session and module fixtures must be torn down."""

    def ask(self, request: str, timeout: float, **arguments: Any) -> Message:
        self.send(request, **arguments)
        return self.answer(timeout)

    def send(self, request: str, **arguments: Any) -> None:
        self._sent_at, self._busy = time.monotonic(), True
        with contextlib.suppress(ConnectionError):  # `answer` finds out how it died.
            self._channel.send({"do": request, **arguments})

    def answer(self, timeout: float) -> Message:
        """Raises Stopped. `timeout` counts from the request."""
        answer = self._wait(timeout)
        self._busy = False
        if "usage" in answer:
            raise UsageError(answer["usage"])
        if "skipped" in answer:
            raise Stopped({self: Stop(skipped=answer["skipped"])})
        if "failure" in answer:
            failure = Failure.model_validate(answer["failure"])
            raise Stopped({self: Stop(failure, missing_module=answer.get("missing_module"))})
        return answer

    def forget_output(self) -> None:
        self._log.truncate(0)

    def close(self) -> None:
        """Ends its whole process group."""
        if self.alive and self.teardown_timeout and not self._busy:
            with contextlib.suppress(Stopped):  # No case is left to blame.
                self.ask("leave", self.teardown_timeout)
        if self.alive:
            self.alive = False
            self._channel.connection.close()
            self._log.close()
            self._interpreter.stop(self.pid)

    def _wait(self, timeout: float) -> Message:
        while True:
            hung_up = False
            try:
                return self._channel.receive()
            except TimeoutError:
                pass
            except (EOFError, ValueError):
                hung_up = True
            # A child can hold the socket open after the worker has died, so ask as well.
            ending = self._interpreter.ending(self.pid)
            if ending is not None:
                raise self._death(self._cause_of(ending))
            if time.monotonic() - self._sent_at > timeout:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self.pid, signal.SIGUSR1)  # It prints its stack.
                time.sleep(0.1)
                raise self._death(Failure(kind="timeout", message=f"no answer in {timeout:g} s"))
            if hung_up:
                time.sleep(0.02)
            self._trim_output()
            self._on_wait()

    def _cause_of(self, ending: int) -> Failure:
        if ending == -signal.SIGKILL and kills_so_far() > self._earlier_kills:
            return Failure(kind="oom", message="memory ran out, and the kernel killed the worker")
        output = self._last_output().decode(errors="replace")
        last_words = out_of_memory_line(output)
        if ending == -signal.SIGSEGV and last_words:
            return Failure(kind="oom", message=last_words)
        return Failure(kind="crash", message=_describe_ending(ending))

    def _death(self, failure: Failure) -> Stopped:
        output = self._last_output().decode(errors="replace").replace(f"{self._root}/", "")
        own_frames = ("/ci_bench/worker/", "<frozen ", "Extension modules:", *PYTEST_FOLDERS)
        lines = [line for line in output.splitlines() if not any(m in line for m in own_frames)]
        self.close()
        return Stopped(
            {self: Stop(failure.model_copy(update={"details": shorten("\n".join(lines))}))}
        )

    def _last_output(self) -> bytes:
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), _LOG_TAIL_BYTES, max(0, size - _LOG_TAIL_BYTES))

    def _trim_output(self) -> None:
        """So that a case that prints for ever cannot fill the disk."""
        tail = self._last_output()
        if len(tail) == _LOG_TAIL_BYTES:
            self.forget_output()
            self._log.write(tail)


def ask_all(workers: list[Worker], request: str, timeout: float, **arguments: Any) -> list[Message]:
    """At the same time, so only for what is not timed."""
    for worker in workers:
        worker.send(request, **arguments)
    answers = []
    stops: dict[Worker, Stop] = {}
    for worker in workers:
        try:
            answers.append(worker.answer(timeout))
        except Stopped as stopped:
            stops |= stopped.stops
    if stops:
        raise Stopped(stops)
    return answers


def _describe_ending(ending: int) -> str:
    if ending >= 0:
        return f"the worker exited with status {ending}"
    names = {int(one): one.name for one in signal.Signals}
    hint = ", as when memory runs out" if -ending == signal.SIGKILL else ""
    return f"the worker was killed by {names.get(-ending, f'signal {-ending}')}{hint}"
