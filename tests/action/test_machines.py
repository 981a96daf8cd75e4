"""A job of a written-out matrix: its part of the fleet, its container, and its Python."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ci_bench.errors import InfrastructureError
from ci_bench.github.action import measure
from ci_bench.github.action.project_environment import prepare_python
from tests.action import small_project
from tests.github import events
from tests.github.api_repository import zipped
from tests.github.upstream import Upstream, git
from tests.report.results import BASE, row

FLEET = """
[github.fleet]
box = { labels = "gpu", backend = "cpu,cuda", shards = 2, device-id = 1 }
mac = { labels = "macOS", backend = "mps" }
"""


@pytest.fixture
def flags(upstream, check_out, use_action, monkeypatch):
    """Returns the step, and the flags that it would measure with."""
    check_out(commit := upstream.commit("main", {"ci-bench.toml": FLEET}))

    def flags(machine, key="default", **sweep):
        given = []
        monkeypatch.setattr(measure, "run_ci_bench", lambda words, _: given.extend(words) or 3)
        inputs = {"machine": machine, "key": key, "sweep": json.dumps(sweep)}
        step = use_action(events.dispatch(commit), stage="measure", **inputs)
        own = ("--output", "--traces", "--store", "--base")
        return step, " ".join(word for word in given if not word.startswith(own))

    return flags


def test_a_machine_takes_its_backends_its_gpu_and_its_shard_from_the_fleet(flags):
    step, given = flags("box 2/2", key="inner", base="main")
    assert given == "check --backend=cpu,cuda --runner=box --device-id=1 --runners=2 --shard=2/2"
    assert step.outputs["artifact"] == "ci-bench box 2 of 2 for inner"


def test_a_sweep_chooses_among_the_machines_and_its_empty_inputs_change_nothing(flags):
    sweep = {"backends": "cuda_compile", "suite": "ops", "size": "", "device-id": 0, "own": True}
    _, given = flags("box 1/2", **sweep, filter="a b", params="n=1,2")
    assert given == (
        "run --backend=cuda_compile --runner=box --device-id=0 --suite=ops --param=n=1,2 -k a b "
        "--shard=1/2"
    )
    for unchosen in sweep, {"runners": "box"}:
        step, given = flags("mac", **unchosen)
        assert (step.status, step.outputs["verdict"], given) == (0, "skipped", "")


@pytest.mark.parametrize(("on_base", "state"), [('only-paths = "src"', "success"), ("", "error")])
def test_jobs_may_skip_only_what_bases_settings_leave_out(api, fleet, on_base, state):
    fleet.configure('only-paths = "src"')
    for name in "box", "mac":
        step = fleet.stage("measure", machine=name, install="exit 1")
        [file] = Path(step.outputs["results"]).iterdir()
        fleet.upload(name, zipped({file.name: file.read_bytes()}))
    fleet.configure(on_base)
    fleet.stage("publish")
    assert api.status() == state
    assert not api.comments if on_base else "settings do not leave it out" in fleet.comment


def test_one_job_that_skips_does_not_pass_beside_one_that_measured(api, fleet):
    fleet.finish("box", row("fine"))
    fleet.skip("mac")
    fleet.stage("publish")
    assert ("mac missing" in fleet.headline, api.status()) == (True, "error")


def test_the_pull_request_that_creates_the_projects_folder_is_published(api, fleet, tmp_path):
    (tmp_path / ".git").mkdir()  # The fleet at the top is another project's.
    fleet.finish("hosted")
    fleet.stage("publish", working_directory="new/project")
    assert api.status() == "success"


def test_a_workspace_of_another_user_is_trusted_with_its_submodules(
    upstream, check_out, use_action, tmp_path, monkeypatch
):
    (tmp_path / "other").mkdir()
    (inner := Upstream(tmp_path / "other")).commit("main", {"kernel.txt": ""})
    local = ("-c", "protocol.file.allow=always", "submodule", "--quiet")
    git(upstream.folder, *local, "add", inner.url, "vendor/inner")
    upstream.commit("main", {"notes": ""})
    upstream.commit("change", {"notes": "more"})
    check_out((event := upstream.pull_request("change")).commit)
    git(workspace := Path.cwd(), *local, "update", "--init")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(workspace))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings := tmp_path / "gitconfig"))
    use_action(event, stage="plan")
    assert not settings.exists(), "a runner's own settings must stay as they are"

    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", "12345", workspace], check=True)
        status = use_action(event, stage="measure", backends="cpu").status
    else:  # Git's own switch for its tests would also make it refuse the checkout of base.
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        status = use_action(event, stage="plan").status
    trusted = git(tmp_path, "config", "--file", settings, "--get-all", "safe.directory")
    assert (status, trusted.split("\n")) == (0, [str(workspace), f"{workspace}/vendor/inner"])


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        (None, "has no git: install git 2.31 or later in its image"),
        ("2.25.1", "has git version 2.25.1, and ci-bench needs git 2.31"),
        ("2.39.5 (Apple Git-154)", "the workspace has no .git"),
    ],
)
def test_an_image_without_a_usable_git_is_named(use_action, tmp_path, monkeypatch, version, cause):
    (programs := tmp_path / "bin").mkdir()
    if version:
        (programs / "git").write_text(f"#!/bin/sh\necho 'git version {version}'")
        (programs / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs))
    step = use_action(events.pull_request(merge=BASE, head=BASE, base=BASE), stage="measure")
    assert (step.status, cause in step.log) == (3, True), step.log


def test_the_project_is_installed_on_top_of_the_jobs_environment_and_sees_no_token(
    set_inputs, tmp_path
):
    wheel = small_project.wheel_of("only_in_the_job", tmp_path)
    needs_pytest = small_project.wheel_of("project", tmp_path, requires="pytest")
    script = f'test -z "$GITHUB_TOKEN"\npip install --quiet --no-index {wheel} {needs_pytest}'
    python = prepare_python(script)["CI_BENCH_DEFAULT_PYTHON"]
    where = "import only_in_the_job as a, pytest as b; print(a.__file__); print(b.__file__)"
    own, borrowed = subprocess.check_output([python, "-c", where], text=True).splitlines()
    assert (Path(own).is_relative_to(tmp_path), borrowed) == (True, pytest.__file__)
    assert subprocess.run([sys.executable, "-c", where], capture_output=True).returncode == 1


def test_an_install_stops_at_its_first_failure(set_inputs):
    with pytest.raises(InfrastructureError, match="input install ended with status 7"):
        prepare_python("(exit 7) | cat\ntrue")


def test_each_job_has_the_same_environment_folder_and_each_step_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_TEMP", str(temporary := tmp_path / "temp"))
    jobs = []
    for _ in range(2):
        temporary.mkdir()
        jobs.append([prepare_python("true")["VIRTUAL_ENV"] for _ in range(2)])
        shutil.rmtree(temporary)
    assert jobs[0] == jobs[1] and len(set(jobs[0])) == 2
