"""Time the Action's start from a cold cache, for each stage, beside another commit's.

Every install is from pip's index, with an empty cache. The two versions take turns.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from ci_bench.github.action.inputs_outputs import variable_for

ROOT = Path(__file__).parents[1]
RELEASE = "31cefc7"
TARGET_SHARE = 1 / 3
FIRST_CASE = "measure, to the first benchmark"
# One stage for each set of packages that action/install.sh can choose.
STAGES = [
    ("measure", "pull_request"),
    ("publish", "pull_request"),
    ("publish", "push"),
    ("publish", "workflow_dispatch"),
    ("dashboard", "workflow_run"),
    ("both", "workflow_dispatch"),
]
BENCHMARK = """
import pathlib, time
{imports}
from ci_bench import benchmark

@benchmark(framework="{framework}")
def first(device):
    with pathlib.Path("{note}").open("a") as note:
        print(time.time(), file=note)
    return lambda: sum(range(1000))
"""


class Runner:
    """A new runner, with nothing in its caches."""

    def __init__(self, action: Path, scratch: Path) -> None:
        self._action, self._folder = action, Path(tempfile.mkdtemp(dir=scratch))
        self._outputs = self._folder / "outputs"

    def seconds_to_install(self, stage: str, event: str) -> float:
        started = time.time()
        self._step(stage, event, "bash", self._action / "action/install.sh")
        return time.time() - started

    def seconds_to_first_case(self, framework: str) -> tuple[float, float]:
        """Return the time of the install, and the time until the benchmark is first called."""
        note, file = self._folder / "note", self._folder / "benchmarks/bench_first.py"
        note.write_text("")
        file.parent.mkdir(exist_ok=True)
        imports = "" if framework == "python" else f"import {framework}"
        file.write_text(BENCHMARK.format(imports=imports, framework=framework, note=note))
        started = time.time()
        installing = self.seconds_to_install(*STAGES[0])
        python = re.findall(r"(?m)^python=(.*)$", self._outputs.read_text())[-1]
        self._step("measure", "", python, "-I", "-m", "ci_bench", "action")
        return installing, float(note.read_text().split()[0]) - started

    def _step(self, stage: str, event: str, *command: str | Path) -> None:
        declared = yaml.safe_load((self._action / "action.yml").read_text())["inputs"]
        inputs = {name: one["default"] for name, one in declared.items()}
        inputs |= {"stage": stage, "backends": "cpu"}
        environment = os.environ | {variable_for(name): value for name, value in inputs.items()}
        environment |= {
            "RUNNER_TEMP": str(self._folder),
            "RUNNER_TOOL_CACHE": str(self._folder / "cache"),
            "PIP_CACHE_DIR": str(self._folder / "pip"),
            "GITHUB_EVENT_NAME": event,
            "GITHUB_OUTPUT": str(self._outputs),
            "CI_BENCH_DEFAULT_PYTHON": sys.executable,
        }
        done = subprocess.run(
            command, cwd=self._folder, env=environment, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stdout + done.stderr)


def export(commit: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def one_round(other: Path, scratch: Path) -> tuple[dict[str, tuple[float, float]], Runner]:
    """Return the other commit's time and ours for each row, and a runner that has ours cached."""
    # The release installs the same for every stage, so one install stands for all.
    their_install, their_first = Runner(other, scratch).seconds_to_first_case("python")
    runner = Runner(ROOT, scratch)
    install, first = runner.seconds_to_first_case("python")
    installs = [install, *(Runner(ROOT, scratch).seconds_to_install(*one) for one in STAGES[1:])]
    rows = {
        f"install for {stage} on {event}": (their_install, seconds)
        for (stage, event), seconds in zip(STAGES, installs, strict=True)
    }
    return {FIRST_CASE: (their_first, first), **rows}, runner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default=RELEASE, metavar="REF")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        other = export(options.against, Path(name, "other"))
        rounds = [one_round(other, Path(name)) for _ in range(options.rounds)]
        print(f"Cold, medians of {options.rounds}. The target is a share of {TARGET_SHARE:.2f}.")
        print(f"{'':44}{options.against:>9}{'now':>9}{'share':>7}")
        for row in rounds[0][0]:
            theirs, ours = (statistics.median(one[row][at] for one, _ in rounds) for at in (0, 1))
            print(f"{row:44}{theirs:7.1f} s{ours:7.1f} s{ours / theirs:7.2f}")
        for framework in "python", "torch":
            _, seconds = rounds[-1][1].seconds_to_first_case(framework)
            print(f"Cached, to the first benchmark with {framework}: {seconds:.1f} s")


if __name__ == "__main__":
    main()
