"""What a part of the report is given: a folder, a time limit, and a way to run commands in it."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).parents[2]
CI_BENCH = (sys.executable, "-m", "ci_bench")
_SECONDS_TO_STOP = 3
_LESS_WORK = {"OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "1"}
"""Each further hash seed would cost a check one more import of torch."""


class PartFailed(Exception):
    """The part has nothing more to report."""


@dataclass(frozen=True)
class Finished:
    status: int | None
    """None if the command was stopped at the time limit."""
    stdout: str

    def require(self, *statuses: int) -> "Finished":
        if self.status is None:
            raise PartFailed("out of time")
        if self.status not in statuses:
            raise PartFailed(f"exit status {self.status}")
        return self


@dataclass(frozen=True)
class Job:
    backend: str
    """`cuda`, `mps` or `cpu`. Each is also torch's name for the device."""
    short: bool
    """Whether this only tries the report out, on as little work as will do."""
    log: Path
    scratch: Path
    deadline: float

    @property
    def gpu(self) -> str | None:
        return None if self.backend == "cpu" else self.backend

    def run(
        self,
        command: Sequence[str | Path],
        folder: Path = REPOSITORY,
        variables: Mapping[str, str] | None = None,
        *,
        log_stdout: bool = True,
    ) -> Finished:
        """Run a command until it ends or the part's time is up, and log what it prints."""
        seconds = self.deadline - time.monotonic() - _SECONDS_TO_STOP
        if seconds <= 0:
            return Finished(None, "")
        environment = {**os.environ, "TMPDIR": str(self.scratch), "PYTHONUNBUFFERED": "1"}
        if self.short:  # It has no times to protect, so it need not wait for others' locks.
            environment |= {**_LESS_WORK, "CI_BENCH_LOCK_DIR": str(self.scratch)}
        stdout = self.scratch / "stdout"
        with self.log.open("a", encoding="utf-8") as log, stdout.open("wb") as output:
            print(f"$ {shlex.join(map(str, command))}", file=log, flush=True)
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**environment, **(variables or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
                start_new_session=True,
            )
            try:
                status: int | None = process.wait(seconds)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                _stop_group(process)
            printed = stdout.read_text(encoding="utf-8", errors="replace")
            ending = "stopped at the time limit" if status is None else f"exit status {status}"
            print(f"{printed if log_stdout else ''}[{ending}]\n", file=log)
        return Finished(status, printed)

    def measure(self, project: Path, saved: Path, *arguments: str) -> dict[str, dict[str, Any]]:
        """Run `check` or `run` in a project, and return the rows of its report by benchmark."""
        saved.unlink(missing_ok=True)
        options = ["--backend", self.backend, "--output", str(saved)]
        self.run([*CI_BENCH, *arguments, *options], project).require(0, 1, 4)
        as_json = [*CI_BENCH, "report", str(saved), "--format", "json"]
        report = self.run(as_json, project, log_stdout=False).require(0)
        return {row["benchmark"]: row for row in json.loads(report.stdout)["rows"]}


def device_time(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return that entry of a row's metrics, or one that says it is absent."""
    absent = {"value": None, "ratio": None, "verdict": "absent", "reason": None}
    return next((one for one in row["metrics"] if one["name"] == "device time"), absent)


def _stop_group(process: subprocess.Popen[bytes]) -> None:
    """End a command with all that it started, so that nothing keeps the GPU from the next part."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        # macOS refuses to signal a group of which only zombies are left.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        # A process that hangs in the driver may outlive even SIGKILL.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_STOP / 2)
