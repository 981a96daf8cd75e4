"""Plays one scenario in a real git repository, through the real command."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import psutil

from benchmarks.silent_passes.project import sides
from benchmarks.silent_passes.scenario import RESULTS, Files, Scenario
from benchmarks.silent_passes.scoring import Observation

_STEP_SECONDS = 120
_PRELUDE = 'ci-bench() { "$0" -m ci_bench "$@"; }; python() { "$0" "$@"; }\n'
_COMMIT = (
    "git add -A && git -c user.name=ci-bench -c user.email=ci-bench@example.invalid commit -qm"
)


class StepFailed(Exception):
    """The scenario could not be played to its end."""


class Trial:
    """`folder` stands for the machine, and gets the repository and each step's output.

    Scenarios find it in `$MACHINE`, and its `bin` is first on their PATH. It has its own locks
    and caches, so that trials neither wait for each other nor share a build.
    """

    def __init__(self, folder: Path, source: Path) -> None:
        self._folder, self._root = folder, folder / "project"
        self._written: Files = {}
        for name in ("project", "results", "output", "bin", "tmp"):
            (folder / name).mkdir(parents=True)
        foreign = ("GIT_", "GITHUB_", "CI_BENCH_", "PYTEST_", "PYTHONHASHSEED", "MAKE")
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(foreign)},
            "MACHINE": str(folder),
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(source),
            "TMPDIR": str(folder / "tmp"),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "CI_BENCH_LOCK_DIR": str(folder / "locks"),
            "GIT_CONFIG_GLOBAL": os.devnull,
        }

    def play(self, scenario: Scenario) -> Observation:
        base, head = sides(scenario)
        self._write(base)
        self._require("base", f"git init -qb main && {_COMMIT} Base", scenario.on_base)
        self._write(head)
        self._require("head", f"git switch -qc change && {_COMMIT} Head", scenario.on_head)
        status = self._run("command", scenario.command)
        saved = [json.loads(file.read_bytes()) for file in (self._root / RESULTS).glob("*.json")]
        if saved:
            self._require("comment", f"ci-bench report {RESULTS}/*.json --format markdown")
        errors = [row.get("error") for result in saved for row in result.get("rows", ())]
        caveats = [caveat for result in saved for caveat in result.get("caveats", ())]
        errors += [one for one in caveats if one["kind"] == "budget" and "steady" in one["message"]]
        return Observation(
            status,
            comment=self._output("comment", "out").read_text("utf-8") if saved else "",
            last_words=self._last_words("command"),
            errors=[f"{error['kind']}: {error['message']}" for error in errors if error],
            about_the_machine=[one["message"] for one in caveats if one["kind"] == "device"],
        )

    def _write(self, files: Files) -> None:
        for path in self._written.keys() - files.keys():
            (self._root / path).unlink()
        for path, text in files.items() - self._written.items():
            file = self._root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")
            if text.startswith("#!"):
                file.chmod(0o755)
        self._written = files

    def _require(self, step: str, *commands: str) -> None:
        if status := self._run(step, " && ".join(filter(None, commands))):
            raise StepFailed(f"the {step} step exited with {status}: {self._last_words(step)}")

    def _run(self, step: str, command: str) -> int:
        # Files, since a process that a scenario leaves behind would hold a pipe open.
        with (
            self._output(step, "out").open("w") as stdout,
            self._output(step, "err").open("w") as stderr,
            subprocess.Popen(
                ["bash", "-c", _PRELUDE + command, sys.executable],
                cwd=self._root,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            ) as shell,
        ):
            try:
                return shell.wait(_STEP_SECONDS)
            except subprocess.TimeoutExpired:
                _kill_with_descendants(psutil.Process(shell.pid))
                raise StepFailed(f"the {step} step took over {_STEP_SECONDS} s") from None

    def _output(self, step: str, stream: str) -> Path:
        return self._folder / "output" / f"{step}.{stream}"

    def _last_words(self, step: str) -> str:
        return self._output(step, "err").read_text("utf-8", "replace").strip().rpartition("\n")[2]


def _kill_with_descendants(process: psutil.Process) -> None:
    for one in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            one.kill()
