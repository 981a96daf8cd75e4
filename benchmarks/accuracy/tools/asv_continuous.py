"""`asv continuous`, spared all building: its environment is made once, and an install is a copy."""

import json
import os
import re
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.accuracy.pull_request import PullRequest
from benchmarks.accuracy.tools.tool import Judgement, failure, run_command

ASV = [sys.executable, "-m", "asv"]
SITE_PACKAGES = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
COPY = "python -S -c 'import shutil, sys; shutil.copy(*sys.argv[1:])'"
VERDICTS = {"+": "slower", "-": "faster", "": "same"}

BENCHMARK = """
class Suite_{name}:
    def setup(self):
        self.function, self.inputs = workloads.{name}, workloads.{name}_inputs()

    def time_{name}(self):
        self.function(*self.inputs)
"""
# setup_cache is asv's own way to share a slow set-up: it runs once for a commit, and is pickled.
SHARED_MODEL = """
def setup_cache():
    return workloads.load_model()
"""
SHARING_BENCHMARK = """
def time_{name}(model):
    workloads.{name}(*model["{name}"])
"""


class AsvContinuous:
    def __init__(self, options: Sequence[str] = ()) -> None:
        # --no-only-changed changes only what is printed, and shows that every case ran.
        self.arguments = ["continuous", *options, "--no-only-changed", "main", "change"]
        self.home = Path()

    def command(self, pull_request: PullRequest) -> str:
        return " ".join(["asv", *self.arguments])

    def benchmark_files(self, pull_request: PullRequest) -> dict[str, str]:
        sharing = pull_request.scenario.model_load_seconds
        header, each = (SHARED_MODEL, SHARING_BENCHMARK) if sharing else ("", BENCHMARK)
        benchmarks = "".join(each.format(name=case.name) for case in pull_request.cases)
        return {
            "asv_benchmarks/__init__.py": "",
            "asv_benchmarks/cases.py": f"import workloads\n{header}{benchmarks}",
        }

    def prepare(self, workspace: Path) -> None:
        self.home = workspace / "asv"
        if self.home.exists():
            return
        self.home.mkdir()
        self._configure(self.home, repository=self.home)
        # `asv setup` exits 1 even when it worked.
        setup = run_command([*ASV, "setup"], self.home, _with_this_python(dict(os.environ)), (0, 1))
        if not any(self.home.glob("env/*/asv-env-info.json")):
            raise failure("asv made no environment", setup)
        # Lend it this interpreter's packages, so that every tool times the same torch.
        lent = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
        for folder in self.home.glob(f"env/*/{SITE_PACKAGES}"):
            (folder / "lent.pth").write_text("\n".join(lent) + "\n")
        run_command([*ASV, "machine", "--yes"], self.home, self._at_home(dict(os.environ)), (0,))

    def judge(self, pull_request: PullRequest, scratch: Path) -> Judgement:
        for earlier_clone in self.home.glob("env/*/project"):
            shutil.rmtree(earlier_clone)
        self._configure(scratch, pull_request.path)
        environment = self._at_home(pull_request.scenario.environment)
        start = time.perf_counter()
        finished = run_command([*ASV, *self.arguments], scratch, environment, (0, 1))
        seconds = time.perf_counter() - start
        if not (findings := read_table(finished.stdout)):
            raise failure("no table was printed", finished)
        return Judgement(findings, seconds)

    def _configure(self, folder: Path, repository: Path) -> None:
        settings = {
            "version": 1,
            "project": "workloads",
            "repo": str(repository),
            "branches": ["main"],
            "benchmark_dir": str(repository / "asv_benchmarks"),
            "environment_type": "virtualenv",
            "env_dir": str(self.home / "env"),
            "build_command": [],
            "install_command": [f"{COPY} workloads.py {{env_dir}}/{SITE_PACKAGES}"],
            "uninstall_command": [],
        }
        (folder / "asv.conf.json").write_text(json.dumps(settings))

    def _at_home(self, environment: dict[str, str]) -> dict[str, str]:
        """asv keeps its description of the machine in the home folder: spare the user's."""
        return _with_this_python(environment) | {"HOME": str(self.home)}


def read_table(output: str) -> dict[str, dict[str, Any]]:
    rows = re.findall(r"^\|\s*(\S?)\s*\|.*\|.*\|(.*)\|.*\.time_(\w+)\s*\|$", output, re.MULTILINE)
    return {
        name: {"verdict": "error" if "n/a" in ratio else VERDICTS.get(mark, "error")}
        for mark, ratio, name in rows
    }


def _with_this_python(environment: dict[str, str]) -> dict[str, str]:
    return environment | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"}
