"""One of the user's interpreters: its environment, and the launcher that starts its workers."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import ci_bench
from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.worker import protocol
from ci_bench.worker.process_state import worker_variables
from ci_bench.worker.protocol import Channel, Reply, Request, encode

_WITHHELD = re.compile(
    r"(.*_)?TOKEN|ACTIONS_.*|INPUT_.*|GIT_CONFIG_.*|GIT_(DIR|INDEX_FILE|WORK_TREE)"
    r"|GITHUB_(ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)"
)
_NEEDED_BY_BENCHMARKS = {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}


def without_tokens() -> dict[str, str]:
    token = os.environ.get("GITHUB_TOKEN") or None
    return {
        name: value
        for name, value in os.environ.items()
        if (name in _NEEDED_BY_BENCHMARKS or not _WITHHELD.fullmatch(name)) and value != token
    }


def worker_environment() -> dict[str, str]:
    environment = without_tokens() | worker_variables()
    environment["PYTHONUNBUFFERED"] = "1"  # Then a crash loses no output.
    environment.pop("PYTHONSAFEPATH", None)  # Workers find ci_bench in their starting folder.
    if entries := environment.get("PYTHONPATH"):
        # Workers start in another folder.
        absolute = (str(Path(entry).absolute()) for entry in entries.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    return environment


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

    def __init__(self, python: Path, scratch: Path) -> None:
        self.python = python
        # `-m` puts this folder on the path, and it holds nothing but our package.
        folder = Path(tempfile.mkdtemp(dir=scratch))
        (folder / "ci_bench").symlink_to(Path(ci_bench.__file__).parent)
        self._log = folder / "launcher.log"
        ours, theirs = socket.socketpair()
        with theirs, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [python, "-m", "ci_bench.worker.launcher", str(theirs.fileno())],
                cwd=folder,
                env=worker_environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the controller, which then tidies up.
            )
        ours.settimeout(START_TIMEOUT)
        self._channel = Channel(ours)
        self._interrupted = False

    def preload(self, modules: Sequence[str]) -> protocol.Preloaded:
        return self._ask(protocol.PreloadForForks(modules))

    def start(self, connection: socket.socket, log: int, *, fork: bool) -> int:
        return self._ask(protocol.StartWorker(fork), [connection.fileno(), log])

    def exit_code(self, pid: int) -> int | None:
        """Return a worker's exit code, or minus its signal, or None while it runs."""
        return self._ask(protocol.PollWorker(pid))

    def stop(self, pid: int) -> None:
        if not self._interrupted:  # After an interrupted request, only `close` can end workers.
            self._ask(protocol.StopWorker(pid))

    def close(self) -> None:
        self._channel.connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        self._process.kill()
        self._process.wait()

    def _ask(self, request: Request[Reply], descriptors: Sequence[int] = ()) -> Reply:
        self._interrupted = True
        try:
            socket.send_fds(self._channel.connection, [encode(request.as_message())], descriptors)
            reply: Reply = self._channel.receive()["reply"]
        except (EOFError, OSError) as error:
            last_words = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise InfrastructureError(
                f"{self.python} stopped before it could start a worker: {last_words or 'no output'}"
            ) from error
        self._interrupted = False
        return reply
