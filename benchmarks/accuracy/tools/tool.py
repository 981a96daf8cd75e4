"""What the runner needs of a tool."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from benchmarks.accuracy.pull_request import PullRequest


class ToolFailed(Exception):
    """The tool gave no verdicts. That is recorded, and never scored as a quiet pass."""


@dataclass(frozen=True)
class Judgement:
    findings: dict[str, dict[str, Any]]
    """By case name: `verdict`, and whatever else the tool says."""
    seconds: float
    peak_megabytes: float | None = None
    saved_file: Path | None = None


class Tool(Protocol):
    def command(self, pull_request: PullRequest) -> str:
        """What a user would type."""

    def benchmark_files(self, pull_request: PullRequest) -> dict[str, str]:
        """The text of each file that this tool needs in the repository."""

    def prepare(self, workspace: Path) -> None:
        """Untimed set-up, once for a run."""

    def judge(self, pull_request: PullRequest, scratch: Path) -> Judgement: ...


def run_command(
    command: Sequence[str], folder: Path, environment: Mapping[str, str], allowed: Sequence[int]
) -> subprocess.CompletedProcess[str]:
    finished = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if finished.returncode not in allowed:
        raise failure(f"exit status {finished.returncode}", finished)
    return finished


def failure(what: str, finished: subprocess.CompletedProcess[str]) -> ToolFailed:
    return ToolFailed(f"{what}\n{finished.stdout[-1500:]}\n{finished.stderr[-1500:]}")
