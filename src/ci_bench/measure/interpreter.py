"""One of the user's interpreters: its environment, and the launcher that starts its workers."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import ci_bench
from ci_bench.config.project import Project
from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.worker.imports import source_within
from ci_bench.worker.protocol import Channel, Message, encode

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
    environment = without_tokens()
    # Spinning threads of the idle worker would slow the timed one.
    environment.setdefault("OMP_WAIT_POLICY", "passive")
    # Or an op that MPS lacks would run on the CPU unnoticed.
    environment["PYTORCH_ENABLE_MPS_FALLBACK"] = "0"
    environment["PYTHONUNBUFFERED"] = "1"  # A crash keeps the last words.
    environment.pop("PYTHONSAFEPATH", None)  # Workers find ci_bench in their starting folder.
    if entries := environment.get("PYTHONPATH"):
        # Workers start in another folder.
        absolute = (str(Path(entry).absolute()) for entry in entries.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    return environment


def only_device(device_id: int) -> dict[str, str]:
    """For code that chooses its own device: it sees that GPU alone, as `cuda:0`."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return {"CUDA_VISIBLE_DEVICES": str(device_id)}
    if listed.strip() in ("", "-1"):
        return {}
    visible = listed.split(",")
    if device_id >= len(visible):
        raise UsageError(f"there is no device {device_id} in CUDA_VISIBLE_DEVICES={listed}")
    return {"CUDA_VISIBLE_DEVICES": visible[device_id].strip()}


START_TIMEOUT = 600
"""For what is not the benchmark's doing: importing a framework, and probing a device."""


def default_python() -> str:
    """The Action names the job's own, since ci-bench runs in an environment apart."""
    return os.environ.get("CI_BENCH_DEFAULT_PYTHON") or sys.executable


def locate_python(name: str | None, folder: Path) -> Path:
    """Not resolved: a virtual environment's python is a link to one outside it."""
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
    """The interpreter that a `setup` has left inside a checkout. Without one, it shares head's."""
    name = settings_python or ""
    inside = "/" in name and not Path(name).is_absolute()
    return home / name if inside and (home / name).is_file() else None


class Interpreter:
    def __init__(self, python: Path, scratch: Path) -> None:
        self.python = python
        self.forks = False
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

    def become_fork_server(
        self, modules: Sequence[str], project: Project, roots: Iterable[Path]
    ) -> None:
        """Unless that imports code of the project, which each side must import for itself.

        Forks share their server's address layout, which cancels out only if it serves all `roots`.
        """
        if not (modules and project.settings.fork_server and sys.platform == "linux"):
            return
        import_paths = [root / folder for root in roots for folder in project.import_folders]
        answer = self._ask({"do": "preload", "modules": list(modules)})
        packages = {name.partition(".")[0] for name in answer["modules"]}
        shadowed = any(
            (folder / name / "__init__.py").exists() or (folder / f"{name}.py").exists()
            for folder in import_paths
            for name in packages
        )
        files = (file for name, file in answer["modules"].items() if name in packages)
        in_project = any(source_within(file, project.root) for file in files)
        self.forks = answer["forkable"] and not shadowed and not in_project

    def start(self, connection: socket.socket, log: int, *, fork: bool) -> int:
        request = {"do": "start", "fork": fork and self.forks}
        return int(self._ask(request, [connection.fileno(), log])["pid"])

    def ending(self, pid: int) -> int | None:
        """Its exit code, or minus its signal. None while it runs."""
        ending: int | None = self._ask({"do": "poll", "pid": pid})["ending"]
        return ending

    def stop(self, pid: int) -> None:
        if not self._interrupted:  # Then `close` ends them all.
            self._ask({"do": "stop", "pid": pid})

    def close(self) -> None:
        self._channel.connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        self._process.kill()
        self._process.wait()

    def _ask(self, request: Message, descriptors: Sequence[int] = ()) -> Message:
        self._interrupted = True
        try:
            socket.send_fds(self._channel.connection, [encode(request)], descriptors)
            answer = self._channel.receive()
        except (EOFError, OSError) as error:
            last_words = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise InfrastructureError(
                f"{self.python} stopped before it could start a worker: {last_words or 'no output'}"
            ) from error
        self._interrupted = False
        return answer
