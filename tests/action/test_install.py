"""What the install pins, and how it fails. test_under_act.py covers the real one."""

import shutil
import subprocess
import sys
from importlib import metadata

import pytest
import tomllib
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.action.shipped import ROOT


@pytest.fixture
def programs(tmp_path):
    """A PATH with no Python on it."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in "cksum", "cut", "dirname", "find", "mkdir", "mktemp", "rm", "sort":
        (folder / name).symlink_to(shutil.which(name))
    return folder


def install(programs):
    temporary = programs.parent / "runner temp"
    environment = {
        "PATH": programs,
        "RUNNER_TEMP": temporary,
        "GITHUB_OUTPUT": programs.parent / "outputs",
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_NO_INDEX": "1",
    }
    command = [shutil.which("bash"), ROOT / "action/install.sh"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 3
    assert not (programs.parent / "outputs").exists()
    assert list(temporary.glob("ci-bench/action/*")) == [], (
        "a failed install must not be found later"
    )
    return done.stdout.splitlines()[-1]


def test_a_machine_without_python_is_told_what_it_needs(programs):
    assert "needs Python 3.10 or later" in install(programs)


def test_an_unusable_python3_is_passed_over_and_a_failure_of_pip_is_named(programs):
    (programs / "python3").symlink_to(shutil.which("false"))
    (programs / "python3.10").symlink_to(sys.executable)
    assert "pip could not install ci-bench" in install(programs)


def pins_in(pattern, python):
    lines = (line for file in ROOT.glob(pattern) for line in file.read_text().splitlines())
    pins = [Requirement(line) for line in lines if line[:1].isalpha()]
    applying = (
        one for one in pins if not one.marker or one.marker.evaluate({"python_version": python})
    )
    return {one.name: str(one.specifier).removeprefix("==") for one in applying}


def declared():
    """All that ci-bench needs, except for what only `doctor --github` does."""
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [need for need in map(Requirement, needs) if need.name != "pyyaml"]


def test_each_dependency_is_in_the_list_of_some_stage():
    listed = pins_in("action/packages/*.txt", "3.10")
    applying = (need for need in declared() if sys.platform == "linux" or "nvidia" not in need.name)
    assert listed.keys() == {need.name for need in applying}


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.14"])
def test_the_pins_meet_what_the_project_declares(python):
    pins = pins_in("action/constraints.txt", python)
    for need in declared():
        assert pins[canonicalize_name(need.name)] in need.specifier


def test_everything_that_is_installed_is_pinned_as_it_is_tested():
    pins = pins_in("action/constraints.txt", "3.11")
    tested = pins_in("requirements/development.txt", "3.11")
    unseen = [need for need in declared() if not need.marker or need.marker.evaluate()]
    while unseen:
        need = unseen.pop()
        name = canonicalize_name(need.name)
        assert pins[name] == tested[name]
        for one in map(Requirement, metadata.requires(name) or ()):
            if not one.marker or any(one.marker.evaluate({"extra": e}) for e in ["", *need.extras]):
                unseen.append(one)
