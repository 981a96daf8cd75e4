"""`run --suite` and `check --suite`, with no benchmark written."""

import dataclasses
import itertools
import shutil
import sys
import sysconfig

import pytest

from ci_bench.check.request import make_request
from ci_bench.errors import UsageError
from ci_bench.judge.rows import status_row
from tests.backends.simulation import simulate_gpu
from tests.in_process import run_in_process
from tests.scratch_project import HEALTHY

ONE_CASE = ("--suite", "ops", "-k", "Sigmoid[dtype=float32,shape=24x8x64]")
RELEASE = """
import time
import mlx.core as mx

mx.__version__, sigmoid = {version!r}, mx.sigmoid
mx.sigmoid = lambda x: {body}
"""


@pytest.fixture(autouse=True)
def _commands_in_this_process(project, monkeypatch):
    """All that these tests alter is in the workers."""
    files = (project.outside / f"result-{number}.json" for number in itertools.count())

    def cli(command, *args, cwd=None):
        file = next(files)
        saving = [] if command == "record" else ["--output", file]
        outcome = run_in_process(project, command, *args, *saving, cwd=cwd)
        return dataclasses.replace(outcome, file=file)

    monkeypatch.setattr(project, "cli", cli)


@pytest.fixture
def install_mlx(project):
    """The command that makes `.venv` with MLX alone, altered as `release.py` says."""
    installed = sysconfig.get_path("platlib")
    project.write(".gitignore", ".venv\n")
    project.write("release.py", RELEASE.format(version="1.0", body="sigmoid(x)"))
    project.write(
        "install.sh",
        f"""
        {sys.executable} -m venv --clear --without-pip .venv
        site=$(echo .venv/lib/*/site-packages)
        ln -s {installed}/mlx* $site
        cp release.py $site/altered.py
        echo 'import altered' > $site/altered.pth
        """,
    )
    project.settings('python = ".venv/bin/python"')
    return "sh -e install.sh"


def upgrade_to_a_slower_mlx(project):
    project.write(
        "release.py", RELEASE.format(version="2.0", body="time.sleep(0.02) or sigmoid(x)")
    )


def test_a_sweep_needs_no_benchmark_or_git_and_lines_up_across_backends(project):
    folder = project.outside / "empty"
    folder.mkdir()
    project.env["PATH"] = str(folder)
    sweep = ["--param", "dtype=float16", "--param", "shape=4x8,1000000000000x8"]
    chosen = ["-k", "MatMul", "--param", "other=8x2", "--backend", "cpu,mlx_cpu"]
    outcome = project.cli("run", "--suite", "ops", *sweep, *chosen, cwd=folder)
    start = "ci_bench/suites/ops/small.py::MatMul[dtype=float16,other=8x2,shape="
    assert {
        (one.case.id, one.backend): one.error.kind if one.error else one.flops
        for one in outcome.result.measurements
    } == {
        (f"{start}{shape}]", backend): expected
        for shape, expected in [("4x8", 128), ("1000000000000x8", "oom")]
        for backend in ("cpu", "mlx_cpu")
    }
    assert (outcome.result.commit, list(folder.iterdir())) == (None, [])
    assert "checked" not in outcome.caveats


def test_a_backend_that_computes_something_else_is_a_wrong_result(project):
    release = RELEASE.format(version="1.0", body="sigmoid(x) * 1.001")
    # Outside the project, or there would be no fork server.
    project.env["PYTHONPATH"] = str(project.write("../altered/sitecustomize.py", release).parent)
    outcome = project.run(*ONE_CASE, "--backend", "cpu,mlx_cpu")
    assert (outcome.status, outcome.row("Sigmoid", "cpu")["verdict"]) == (1, "measured")
    assert outcome.row("Sigmoid", "mlx_cpu")["error"]["kind"] == "wrong-result"


def test_the_size_is_full_where_a_gpu_is_in_use(project):
    simulate_gpu(project, "cuda")
    outcome = project.run(
        "--suite", "ops", "-k", "::Sigmoid", "--backend", "cuda", "--budget", "1e-9"
    )
    assert {row["file"] for row in outcome.rows} == {"ci_bench/suites/ops/full.py"}


def test_without_torch_mlx_runs_unchecked_and_a_named_cpu_is_unavailable(project, install_mlx):
    outcome = project.run(*ONE_CASE, "--setup", install_mlx, "--size", "small")
    assert (outcome.status, outcome.row("Sigmoid", "mlx_cpu")["verdict"]) == (0, "measured")
    assert "not checked (torch, which is the reference, is not installed)" in outcome.caveats
    named = project.run(*ONE_CASE, "--backend", "cpu")
    assert (named.status, named.row("Sigmoid")["error"]["kind"]) == (3, "unavailable")
    layers = project.run("--suite", "layers")
    assert (layers.status, {row["reason"] for row in layers.rows}) == (
        4,
        {"torch is not installed"},
    )


def test_a_check_with_an_environment_for_each_side_judges_an_upgrade(project, install_mlx):
    project.branch()
    upgrade_to_a_slower_mlx(project)
    outcome = project.check(*ONE_CASE, "--backend", "mlx_cpu", "--setup", install_mlx)
    row = outcome.row("Sigmoid")
    assert (outcome.status, row["verdict"], row["method"]) == (1, "slower", "paired")
    assert "mlx from 1.0 to 2.0" in outcome.caveats
    assert outcome.result.command[-4:] == ["--suite", "ops", "--size", "small"]


def test_a_check_in_one_environment_judges_an_upgrade_against_stored_runs(project, install_mlx):
    arguments = (*ONE_CASE, "--backend", "mlx_cpu")
    project.benchmarks(HEALTHY)
    project.branch()
    before = project.run(*arguments, "--setup", install_mlx)
    assert "same version of each framework" in project.check(*arguments, "--budget", "0.1").caveats
    project.cli("record", before.file)
    upgrade_to_a_slower_mlx(project)
    shutil.copy(project.root / "release.py", next(project.root.rglob("altered.py")))
    outcome = project.check(*arguments)
    row = outcome.row("Sigmoid")
    assert (row["method"], row["ratio"] > 2) == ("stored", True)
    assert "mlx from 1.0 to 2.0" in outcome.caveats
    own = project.check(".", "--mode", "stored", "--backend", "cpu,mlx_cpu")
    assert [row["benchmark"] for row in own.rows] == ["healthy"], "the suite was not removed"


def test_an_unknown_dtype_is_a_usage_error(project):
    refused = project.run("--suite", "ops", "--param", "dtype=float8")
    refused.assert_refused(2, "one of float32, float16, bfloat16, float64")


def test_a_suite_takes_no_path_and_a_size_needs_a_suite(project):
    with pytest.raises(UsageError, match="takes no PATH"):
        make_request([project.root], [], None, {}, suite="ops")
    with pytest.raises(UsageError, match="needs --suite"):
        make_request([], [], None, {}, size="small")


def test_what_torch_is_known_to_lack_fails_no_run_unless_base_had_it(project):
    outcome = project.run("--suite", "layers", "-k", "MaxPool and not loop", "--backend", "cpu")
    [error] = (row["error"] for row in outcome.rows if row["error"])
    assert (outcome.status, error["kind"], error["known"]) == (0, "unsupported", True)
    works, fails = sorted(outcome.result.measurements, key=lambda one: bool(one.error))
    assert status_row(fails, works.model_copy(update={"case": fails.case})).newly_broken
