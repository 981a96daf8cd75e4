"""How the install fails. test_under_act.py covers the real one."""

import shutil
import subprocess
import sys

import pytest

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
