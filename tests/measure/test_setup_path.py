"""Which `pip` a setup command finds."""

import os

import pytest

from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.measure.build import set_up_base, set_up_head

ASK = "command -v pip > found"


@pytest.fixture
def folders(tmp_path, monkeypatch):
    for name in "stray", "job", "named", "head/.venv", "base/made":
        (tmp_path / name / "bin").mkdir(parents=True)
        for program in "pip", "python3", f"python-{name[:3]}":
            (tmp_path / name / "bin" / program).touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/stray/bin:{tmp_path}/named/bin:{os.defpath}")
    monkeypatch.setenv("CI_BENCH_DEFAULT_PYTHON", f"{tmp_path}/job/bin/python3")
    return tmp_path


def project_with(folders, python):
    return Project(folders / "head", folders / "head", Settings(python=python))


@pytest.mark.parametrize(
    ("python", "owner"),
    [(None, "job"), ("python-nam", "named"), (".venv/bin/python3", "head/.venv")],
)
def test_that_of_heads_interpreter_on_both_sides(folders, python, owner):
    project = project_with(folders, python)
    set_up_head(ASK, project)
    set_up_base(ASK, project, folders / "base", python)
    for side in "head", "base":
        assert (folders / side / "found").read_text() == f"{folders}/{owner}/bin/pip\n"


def test_that_of_the_environment_which_base_has_just_made(folders):
    project = project_with(folders, ".venv/bin/python3")
    set_up_base(f"mv made env && {ASK}", project, folders / "base", "env/bin/python3")
    assert (folders / "base/found").read_text() == f"{folders}/base/env/bin/pip\n"


def test_a_path_that_finds_the_interpreter_already_keeps_its_order(folders, monkeypatch):
    path = f"{folders}/compilers:{folders}/job/bin"
    monkeypatch.setenv("PATH", path)
    set_up_head('echo "$PATH" > found', project_with(folders, None))
    assert (folders / "head/found").read_text() == f"{path}\n"
