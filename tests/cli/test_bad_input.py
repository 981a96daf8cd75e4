"""Bad input gets one clear line and the documented status."""

import subprocess
import sys

import pytest

from tests.scratch_project import HEALTHY


@pytest.fixture
def ready(project):
    project.benchmarks(HEALTHY)
    project.branch()
    return project


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run --no-cuda", ["--no-cuda"]),
        ("chekc", ["chekc"]),
        ("check", ["--base"]),
        ("check --base nowhere", ["nowhere", "no such"]),
        ("check --base=--all", ["--all", "no such"]),
        ("check --base main --mode fast", ["--mode", "paired"]),
        ("check --base main --threshold 5", ["--threshold", "5%"]),
        ("run --backend cdua", ["cdua", "did you mean cuda"]),
        ("run --backend ,", ["--backend", "names nothing"]),
        ("run --backend mlx_cpu", ["python", "mlx_cpu"]),
        ("run --device-id -1", ["--device-id", "-1"]),
        ("run --timeout 0", ["--timeout"]),
        ("run --timeout nan", ["--timeout"]),
        ("run --budget 1e308", ["--budget", "limit"]),
        pytest.param(f"run --device-id {'9' * 5000}", ["--device-id", "limit"], id="endless"),
        ("check --base main --explain few", ["--explain", "few"]),
        ("run --shard 3/2", ["--shard", "I/N"]),
        ("run --python /no/python", ["/no/python"]),
        ("run --python true", ["not Python"]),
        ("run -k nothing", ["benchmarks", "nothing"]),
        ("run missing", ["missing", "does not exist"]),
        ("run ..", ["outside the project"]),
        ("run --output benchmarks", ["benchmarks", "folder"]),
        ("report missing.json", ["missing.json"]),
        ("report ci-bench.toml", ["ci-bench.toml", "JSON"]),
        ("report x --format yaml", ["yaml", "markdown"]),
        ("record benchmarks", ["benchmarks"]),
    ],
)
def test_wrong_usage(ready, arguments, words):
    ready.cli(*arguments.split()).assert_refused(2, *words)


def test_no_benchmark_is_never_a_pass(project):
    project.run().assert_refused(2, "bench_*.py", "benchmarks")
    project.benchmarks("")
    project.run().assert_refused(2, "no benchmark", "benchmarks")


def test_outside_git_only_run_works(project):
    project.benchmarks(HEALTHY)
    (project.root / ".git").rename(project.outside / "moved")
    project.check().assert_refused(3, "not in a git repository")
    outcome = project.run()
    assert outcome.status == 0
    project.cli("record", outcome.file).assert_refused(2, "outside a git commit")


def test_a_repository_with_no_commit(project):
    project.benchmarks(HEALTHY)
    project.check().assert_refused(2, "no commit yet")


def test_a_shallow_clone_is_deepened_or_refused(ready):
    base = ready.git("rev-parse", "main")
    for _ in range(5):
        ready.commit()
    clone = ready.outside / "clone"
    ready.git("clone", "-q", "--depth=1", ready.root.as_uri(), clone)
    ready.cli("check", "--base", "origin/main", cwd=clone).assert_refused(3, "shallow", "fetch")
    ready.git("remote", "set-url", "origin", ready.outside / "gone", cwd=clone)
    ready.cli("check", "--base", "0" * 40, cwd=clone).assert_refused(3, "shallow", "fetch-depth")
    second = ready.outside / "second"
    ready.git("clone", "-q", "--depth=1", ready.root.as_uri(), second)
    assert ready.cli("check", "--base", base, cwd=second).result.base_commit == base


def test_a_refused_command_keeps_an_earlier_output(ready):
    earlier = ready.write("result.json", "earlier")
    ready.run("-k", "nothing", "--output", earlier).assert_refused(2)
    assert earlier.read_text() == "earlier"


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ci_bench", "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "check" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "mlx", "pandas", "github", "numpy", "pydantic", "jinja2"}
