"""Real measurements: case ids, source hashes and fingerprints keep old runs as baselines."""

import functools
import importlib.metadata
import importlib.util
import json
import os
import platform
import runpy
import shutil
import sys
import venv
from pathlib import Path

import pytest

from tests.contract.checks import assert_keeps, output_of, read_json, rows_of, write_json
from tests.contract.sample_project import RUNNER, SAMPLES, SUITES, suite_ids
from tests.in_process import run_in_process
from tests.scratch_project import ScratchProject

SHOWS_ITS_ENVIRONMENT = """
import json, os

@benchmark(framework="python", params={"length": [1]}, tags=["quick"])
def environment(device, length):
    names = ["DEPLOY_TOKEN", "GITHUB_TOKEN", "HF_TOKEN", "OMP_WAIT_POLICY"]
    with open("seen.json", "w") as file:
        json.dump({name: os.environ.get(name) for name in names}, file)
    return lambda: sum(range(2000))

@benchmark(framework="python")
def untagged(device):
    return lambda: sum(range(2000))
"""
# What a user's history or a later check needs of a case.
IDENTITY = ["id", "file", "benchmark", "params", "framework", "tags", "source_hash", "numbers_hash"]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """A project, and its run with no settings. The budget ends it after one worker."""
    project = ScratchProject(tmp_path_factory.mktemp("first"))
    project.env.pop("OMP_WAIT_POLICY", None)
    project.env |= dict.fromkeys(["DEPLOY_TOKEN", "HF_TOKEN"], "made up") | {"GITHUB_TOKEN": "too"}
    Path(project.env["CI_BENCH_LOCK_DIR"]).mkdir()
    project.benchmarks(SHOWS_ITS_ENVIRONMENT)
    file = project.outside / "run.json"
    flags = ["--tag=quick", "--param=length=64", "--budget=0.001", "--output", file]
    output_of(project, "run", *flags)
    return project, read_json(file)


@pytest.fixture(scope="module")
def store(first_run, tmp_path_factory):
    """The release's store, as if this machine had filled it. Only fingerprints' values change."""
    torch = Path(importlib.util.find_spec("torch").origin).with_name("version.py")
    versions = {
        "torch": runpy.run_path(torch)["__version__"],
        "mlx": importlib.metadata.version("mlx"),
    }
    machine = first_run[1]["fingerprints"]["cpu/python"]
    values = machine | versions
    folder = shutil.copytree(SAMPLES / "store", tmp_path_factory.mktemp("local") / "store")
    for file in folder.glob("summaries/*/*.json"):
        summary = read_json(file)
        for fingerprint in summary["fingerprints"].values():
            fingerprint |= {name: values[name] for name in fingerprint if name in values}
            if sys.platform == "darwin":
                fingerprint["power"] = machine["power"]
        write_json(file, summary)
    return folder


def check_against(store, sample_project, folder, *arguments):
    """Return the saved comparison, and the release's summary of the same cases."""
    project, commits = sample_project
    file = folder / "comparison.json"
    flags = ["--base=main", "--mode=stored", "--runner", RUNNER, "--store", store]
    outcome = run_in_process(project, "check", *arguments, *flags, "--output", file)
    assert outcome.status in (0, 1, 4), outcome.stderr
    comparison = read_json(file)
    files = {row["case"]["file"] for row in comparison["rows"]}
    summaries = map(read_json, store.glob(f"summaries/*/{commits[-1]}-*.json"))
    [summary] = (one for one in summaries if one["series"][0]["case"]["file"] in files)
    return comparison, summary


def identities(series):
    return {
        (one["case"]["id"], one["backend"]): {name: one["case"][name] for name in IDENTITY}
        for one in series
    }


def test_native_and_pytest_runs_of_the_release_are_baselines(store, sample_project, tmp_path):
    comparison, summary = check_against(store, sample_project, tmp_path, "benchmarks", "tests")
    assert identities(comparison["head"]["measurements"]) == identities(summary["series"])
    assert comparison["head"]["fingerprints"] == summary["fingerprints"]
    runs = {
        row["case"]["benchmark"]: (row["baseline"] or {}).get("runs") for row in comparison["rows"]
    }
    assert runs == {one["case"]["benchmark"]: 1 for one in summary["series"]} | {"costed": 10}


@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_run_of_the_release_is_a_baseline(store, sample_project, tmp_path, suite):
    # So small a budget measures a case or two, and lists the others without samples.
    arguments = [*SUITES[suite], "--budget=0.5"]
    comparison, summary = check_against(store, sample_project, tmp_path, *arguments)
    assert identities(comparison["head"]["measurements"]) == identities(summary["series"])
    assert comparison["head"]["fingerprints"] == summary["fingerprints"]
    measured = [row for row in comparison["rows"] if row["value"]]
    assert {(row["baseline"] or {}).get("commit") for row in measured} == {summary["commit"]}


@pytest.mark.parametrize("size", ["small", "full"])
def test_the_ops_suite_has_all_its_cases(project, size):
    # This suite lists its cases without torch, which saves the time of importing it.
    venv.create(project.root / "bare", symlinks=True)
    project.settings('python = "bare/bin/python"')
    ids = suite_ids(project, "ops", size, functools.partial(output_of, project, status=3))
    assert set((SAMPLES / f"ops-{size}.txt").read_text().splitlines()) - ids == set()


def test_the_layers_suite_has_all_its_cases(project):
    ids = suite_ids(project, "layers", "full", functools.partial(output_of, project, status=3))
    assert set((SAMPLES / "layers-full.txt").read_text().splitlines()) - ids == set()


@pytest.mark.skipif(sys.platform != "linux", reason="these are the values of Linux")
def test_the_machine_has_the_same_name_and_fingerprint(first_run):
    _, run = first_run
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {name.strip(): value.strip() for name, _, value in lines}
    numbers = "/".join(cpu[name] for name in ("cpu family", "model", "CPU part") if name in cpu)
    assert run["runner"] == f"linux-{platform.machine()}"
    assert run["fingerprints"] == {
        "cpu/python": {
            "os": "Linux",
            "cpu": f"{cpu.get('model name', platform.machine())} ({numbers})",
            "cores": str(os.cpu_count()),
            "python": "CPython {}.{}".format(*sys.version_info),
        }
    }


def test_a_new_run_has_the_fields_of_an_old_one(first_run):
    _, run = first_run
    released = read_json(SAMPLES / "run.json")
    assert (run["format"], run["version"]) == ("ci-bench/run", 1)
    [new], old = run["measurements"], released["measurements"][0]
    assert new["case"]["id"] == "benchmarks/bench_main.py::environment[length=64]"
    assert run.keys() >= released.keys()
    assert new.keys() >= old.keys()
    assert new["processes"][0].keys() >= old["processes"][0].keys()


def test_a_worker_sees_no_token_but_hugging_faces_and_locks_where_it_is_told(first_run):
    project, _ = first_run
    assert read_json(project.root / "seen.json") == {
        "DEPLOY_TOKEN": None,
        "GITHUB_TOKEN": None,
        "HF_TOKEN": "made up",
        "OMP_WAIT_POLICY": "passive",
    }
    assert list(Path(project.env["CI_BENCH_LOCK_DIR"]).glob("ci-bench-*.lock"))


def test_a_paired_check_builds_each_side_and_a_new_error_exits_1(project):
    project.settings("setup = 'echo $CI_BENCH_SIDE > side.txt'")
    project.benchmarks("""
        @benchmark(framework="python")
        def sided(device):
            return Call(lambda: open("side.txt").read(), check=lambda side: side == "base\\n")
        """)
    project.branch()
    file = project.outside / "comparison.json"
    output_of(project, "check", "--base=main", "--output", file, status=1)
    [row] = rows_of(project, file)
    assert_keeps(row, {"verdict": "error", "error": {"kind": "wrong-result", "known": False}})
    assert (project.root / "side.txt").read_text() == "head\n"
    assert list(Path(project.env["XDG_CACHE_HOME"], "ci-bench", "bases").iterdir())


def test_bisect_has_every_field(sample_project):
    project, commits = sample_project
    good, bad = commits[4:6]
    # The metric doubles, and no noise in the time reaches this threshold.
    flags = ["--good", good, "--bad", bad, "--threshold=80%", "--format=json"]
    found = json.loads(output_of(project, "bisect", "benchmarks/bench_cost.py", *flags, status=1))
    assert_keeps(found, {"good": good, "bad": bad, "skipped": []})
    assert isinstance(found["caveats"], list)
    rows = {row["metric"]: row for row in found["rows"]}
    expected = {
        "id": "benchmarks/bench_cost.py::costed",
        "backend": "cpu",
        "verdict": "slower",
        "reason": None,
        "outcome": "commit",
        "commit": bad,
        "steps": [{"before": good, "commits": [bad], "merge": None, "share": 1.0, "ratio": 2.0}],
        "suspects": [],
        "ratio": 2.0,
    }
    assert_keeps(rows["cost"], expected)
    for measured in (rows["cost"], *rows["cost"]["steps"]):
        assert measured["interval"] == pytest.approx([2, 2], rel=0.1)
    assert rows[None].keys() >= {*expected, "interval"}
