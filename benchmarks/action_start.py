"""Time the Action from its first step to a benchmark's first call, with and without its cache.

The first run installs from pip's index.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from ci_bench.github.action.inputs_outputs import variable_for

ROOT = Path(__file__).parents[1]
TARGET_SECONDS = 5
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


def seconds_to_first_case(folder: Path, framework: str) -> float:
    note, outputs = folder / "note", folder / "outputs"
    for file in note, outputs:
        file.write_text("")
    imports = "" if framework == "python" else f"import {framework}"
    source = BENCHMARK.format(imports=imports, framework=framework, note=note)
    (folder / "benchmarks/bench_first.py").write_text(source)
    declared = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    inputs = {name: one["default"] for name, one in declared.items()}
    inputs |= {"stage": "measure", "backends": "cpu"}
    environment = os.environ | {variable_for(name): value for name, value in inputs.items()}
    environment |= {
        "RUNNER_TEMP": str(folder),
        "RUNNER_TOOL_CACHE": str(folder / "cache"),
        "GITHUB_OUTPUT": str(outputs),
        "CI_BENCH_DEFAULT_PYTHON": sys.executable,
    }

    def step(*command: str | Path) -> None:
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

    started = time.time()
    step("bash", ROOT / "action/install.sh")
    step(outputs.read_text().strip().removeprefix("python="), "-I", "-m", "ci_bench", "action")
    return float(note.read_text().split()[0]) - started


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "benchmarks").mkdir()
        print(f"first run, plain Python: {seconds_to_first_case(folder, 'python'):.1f} s")
        for framework in "python", "torch":
            seconds = seconds_to_first_case(folder, framework)
            print(f"cached, {framework}: {seconds:.1f} s (target: {TARGET_SECONDS} s)")


if __name__ == "__main__":
    main()
