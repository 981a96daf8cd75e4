"""Installed outside the checkout, in each way that a user might, ci-bench does its main job."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from scripts.run_example import ROOT, git

BENCHMARKS = """
import importlib.util
import numbers_lib
from ci_bench import benchmark

@benchmark(framework="python")
def total(device):
    assert importlib.util.find_spec("pydantic") is None, "the controller's packages leaked"
    return lambda: numbers_lib.total(1000)

@benchmark(framework="python")
def largest(device):
    return lambda: numbers_lib.largest(1000)
"""
LIBRARY = """
def total(count):
    return sum(range(count))

def largest(count):
    return max(range(count))
"""


def run(*command: str | Path, cwd: Path, status: int = 0) -> str:
    finished = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert finished.returncode == status, finished.stdout + finished.stderr
    return finished.stdout


def commit_everything(folder: Path) -> None:
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message=Add everything")


@pytest.fixture(scope="module")
def source(tmp_path_factory) -> Path:
    """What a clone would hold, were the working tree committed."""
    copy = tmp_path_factory.mktemp("source")
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    commit_everything(copy)
    return copy


def requirement(route: str, source: Path, folder: Path) -> str:
    if route == "git-url":
        return f"git+{source.as_uri()}"
    # Without --wheel, `build` makes the sdist and then the wheel from that.
    only = ["--wheel"] if route == "wheel" else []
    run(sys.executable, "-m", "build", "--no-isolation", *only, "--outdir", folder, cwd=source)
    [wheel] = folder.glob("*.whl")
    return str(wheel)


def install(wanted: str, folder: Path) -> Path:
    venv.create(folder, symlinks=True)
    python = folder / "bin/python"
    [site_packages] = folder.glob("lib/python*/site-packages")
    # Borrow the dependencies, so that no network is needed. The borrowed folder's own .pth files
    # are not read, which leaves the editable install of the checkout out.
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", "--no-compile", *offline, wanted, cwd=folder)
    imported = run(python, "-c", "import ci_bench; print(ci_bench.__file__)", cwd=folder)
    assert Path(imported.strip()).is_relative_to(site_packages)
    return folder / "bin/ci-bench"


@pytest.mark.parametrize("route", ["wheel", "sdist", "git-url"])
def test_an_installed_copy_judges_a_change_and_renders_the_comment(route, source, tmp_path):
    ci_bench = install(requirement(route, source, tmp_path / "dist"), tmp_path / "installed")
    venv.create(tmp_path / "bare", symlinks=True)
    project, saved = tmp_path / "project", tmp_path / "comparison.json"
    (project / "benchmarks").mkdir(parents=True)
    (project / "benchmarks/bench_numbers.py").write_text(BENCHMARKS)
    (project / "numbers_lib.py").write_text(LIBRARY)
    commit_everything(project)
    (project / "numbers_lib.py").write_text(LIBRARY.replace("max(", "maximum("))

    check = ["check", "--base", "main", "--backend", "cpu", "--output", saved]
    run(ci_bench, *check, "--python", tmp_path / "bare/bin/python", cwd=project, status=1)

    rows = json.loads(run(ci_bench, "report", saved, "--format", "json", cwd=project))["rows"]
    by_name = {row["benchmark"]: row for row in rows}
    assert by_name["total"]["error"] is None
    assert by_name["total"]["method"] == "paired"
    assert by_name["largest"]["error"]["known"] is False
    assert "NameError" in run(ci_bench, "report", saved, "--format", "markdown", cwd=project)

    # With its templates, and with no origin that could say where the Action is.
    assert "CANNOT RUN YET" in run(ci_bench, "init", cwd=project)
    assert len(list(project.glob(".github/workflows/*.yml"))) == 1
