"""The Action's step, given only the variables that action.yml passes, as on GitHub."""

import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from ci_bench.github.action.inputs_outputs import variable_for
from ci_bench.github.action.stages import run_action
from tests.action import small_project
from tests.action.fake_fleet import FakeFleet
from tests.action.shipped import ACTION, load
from tests.github.fixtures import api, start_job, waits  # noqa: F401
from tests.github.upstream import Upstream

_DEFAULTS = {name: declared["default"] for name, declared in load(ACTION)["inputs"].items()}


@pytest.fixture
def set_inputs(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))
    (tmp_path / "README.md").touch()  # An empty folder would be one that base lacks.
    # The job's python3.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def set_inputs(**given):
        for name, default in _DEFAULTS.items():
            monkeypatch.setenv(variable_for(name), str(given.pop(name.replace("-", "_"), default)))
        assert not given

    return set_inputs


@pytest.fixture
def use_action(set_inputs, start_job, tmp_path, capfd):  # noqa: F811
    def use(event, run_id=100, attempt=1, **inputs):
        set_inputs(**inputs)
        summary, outputs = start_job(event, run_id, attempt), tmp_path / "outputs"
        outputs.write_text("")
        status = run_action()
        found = re.findall(r"^([\w-]+)<<(\w+)\n(.*)\n\2$", outputs.read_text(), re.MULTILINE)
        return SimpleNamespace(
            status=status,
            outputs={name: value for name, _, value in found},
            summary=summary.read_text(),
            log=capfd.readouterr().out,
        )

    return use


@pytest.fixture
def fleet(api, use_action, tmp_path):  # noqa: F811
    return FakeFleet(api, use_action, tmp_path)


@pytest.fixture
def upstream(tmp_path):
    upstream = Upstream(tmp_path)
    upstream.commit("main", small_project.FILES)
    return upstream


@pytest.fixture
def check_out(upstream, tmp_path, monkeypatch, set_inputs):
    return lambda commit: monkeypatch.chdir(upstream.check_out(commit, tmp_path / "workspace"))
