"""One of the user's interpreters, and a launcher that starts its workers."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

import ci_bench
from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.measure.environment import watch_variables, worker_environment
from ci_bench.worker import protocol
from ci_bench.worker.protocol import Channel, Reply, Request, encode

START_TIMEOUT = 600
"""The time allowed for what is not a benchmark's doing, such as importing a framework."""


def default_python() -> str:
    """Return the interpreter for benchmarks. The Action names the job's, since ours is another."""
    return os.environ.get("CI_BENCH_DEFAULT_PYTHON") or sys.executable


def locate_python(name: str | None, folder: Path) -> Path:
    """Find an interpreter, without resolving links: that would lead out of its environment."""
    name = name or default_python()
    found = shutil.which(str(folder / Path(name).expanduser()) if "/" in name else name)
    if found is None:
        raise UsageError(f"the interpreter {name} does not exist or cannot be run")
    question = "import sys; print('ci-bench', sys.version_info >= (3, 10))"
    try:
        done = subprocess.run(
            [found, "-S", "-c", question], input=b"", capture_output=True, timeout=START_TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"the interpreter {name} cannot be run: {error}") from error
    if b"ci-bench True" not in done.stdout:
        raise UsageError(f"{name} is not Python 3.10 or later")
    return Path(found).absolute()


def made_by_setup(settings_python: str | None, home: Path) -> Path | None:
    """Return the interpreter that a `setup` command has made inside a checkout, if it has."""
    name = settings_python or ""
    inside = "/" in name and not Path(name).is_absolute()
    return home / name if inside and (home / name).is_file() else None


class Interpreter:
    """The controller's end of a launcher, which starts the workers of one Python."""

    def __init__(self, python: Path, scratch: Path, hash_seed: int | None) -> None:
        """All of its workers have `hash_seed`. None leaves them the one that the user has set."""
        self.python, self.hash_seed = python, hash_seed
        environment = worker_environment() | watch_variables(scratch)
        if hash_seed is not None:
            environment["PYTHONHASHSEED"] = str(hash_seed)
        # `-m` puts this folder on the path, and it holds nothing but our package.
        folder = Path(tempfile.mkdtemp(dir=scratch))
        (folder / "ci_bench").symlink_to(Path(ci_bench.__file__).parent)
        self._log = folder / "launcher.log"
        ours, theirs = socket.socketpair()
        with theirs, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [python, "-m", "ci_bench.worker.launcher", str(theirs.fileno())],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the controller, which then tidies up.
            )
        ours.settimeout(START_TIMEOUT)
        self._channel = Channel(ours)
        self._interrupted = self._is_importing = False
        self._preloaded: protocol.Preloaded = {"forkable": False, "modules": {}}
        self._workers: set[int] = set()

    @property
    def is_idle(self) -> bool:
        return not self._workers

    def preload(self, modules: Sequence[str], dependencies: Sequence[str] = ()) -> None:
        """Have it import modules for its forks, without waiting for that."""
        self._send(protocol.PreloadForForks(modules, dependencies))
        self._is_importing = True

    def wait_until_ready(self) -> protocol.Preloaded:
        if self._is_importing:
            self._is_importing = False
            self._preloaded = self._receive()
        return self._preloaded

    def resident_bytes(self) -> int:
        try:
            return int(psutil.Process(self._process.pid).memory_info().rss)
        except psutil.Error:
            return 0

    def start(self, connection: socket.socket, log: int, *, fork: bool) -> int:
        pid = self._ask(protocol.StartWorker(fork), [connection.fileno(), log])
        self._workers.add(pid)
        return pid

    def exit_code(self, pid: int) -> int | None:
        """Return a worker's exit code, or minus its signal, or None while it runs."""
        return self._ask(protocol.PollWorker(pid))

    def stop(self, pid: int) -> None:
        if not self._interrupted:  # After an interrupted request, only `close` can end workers.
            self._ask(protocol.StopWorker(pid))
            self._workers.discard(pid)

    def close(self) -> None:
        self._channel.connection.close()
        if self._workers or (self._interrupted and not self._is_importing):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(10)  # It ends its workers first.
        self._process.kill()
        self._process.wait()

    def _ask(self, request: Request[Reply], descriptors: Sequence[int] = ()) -> Reply:
        self._send(request, descriptors)
        reply: Reply = self._receive()
        return reply

    def _send(self, request: Request[Any], descriptors: Sequence[int] = ()) -> None:
        self.wait_until_ready()
        self._interrupted = True
        with contextlib.suppress(ConnectionError):  # `_receive` finds out why it has gone.
            socket.send_fds(self._channel.connection, [encode(request.as_message())], descriptors)

    def _receive(self) -> Any:
        try:
            reply = self._channel.receive()["reply"]
        except (EOFError, OSError) as error:
            last_words = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise InfrastructureError(
                f"{self.python} stopped before it could start a worker: {last_words or 'no output'}"
            ) from error
        self._interrupted = False
        return reply
