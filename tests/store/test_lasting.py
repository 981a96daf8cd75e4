"""A store outlives kills, races, damage and upgrades."""

import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.big_store import make_store
from ci_bench.git.command import git
from ci_bench.history.points import PackedRuns
from ci_bench.model.files import read_run, serialise
from ci_bench.model.record import Caveat
from ci_bench.model.summary import Summary
from ci_bench.store import branch
from ci_bench.store.baseline import WINDOW, find_baseline
from ci_bench.store.pruning import plan_pruning
from ci_bench.store.store import IMPORTED, RUNS, SUMMARIES, RunKey, open_store
from tests.store.runs import ancestors_of, measured, run_at

SAMPLES = Path(__file__).parents[1] / "model/samples"
BOTH_KINDS = pytest.mark.parametrize("spec", [".ci-bench", "branch:data"])

# Each child dies one file operation later than the one before, until one gets through.
KILLED_AT_EVERY_STEP = """
import itertools, os, resource, signal, sys
from pathlib import Path
from ci_bench.store.pruning import plan_pruning
from ci_bench.history.points import PackedRuns
from ci_bench.store.store import open_store
from ci_bench.model.files import read_run

def record(name):
    with open_store(name, Path.cwd()) as store:
        store.add([run])

def die_at(step):
    seen = itertools.count()
    def hook(event, arguments):
        if event in ("open", "os.mkdir", "os.rename", "os.remove") and next(seen) == step:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

def die_within_a_file():
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

run = read_run(Path("run.json"))
for step in itertools.count(-1):
    if (child := os.fork()) == 0:
        die_within_a_file() if step < 0 else die_at(step)
        record(f"store{step}")
        os._exit(0)
    if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
        break
"""


def scanned(root, spec):
    with open_store(spec, root) as store:
        return list(store.scan())


def record(root, spec, *runs):
    with open_store(spec, root) as store:
        store.add(runs)


def test_a_folder_survives_a_kill_at_every_step_of_a_write(tmp_path):
    run = run_at(1)
    (tmp_path / "run.json").write_bytes(serialise(run))
    subprocess.run([sys.executable, "-c", KILLED_AT_EVERY_STEP], cwd=tmp_path, check=True)
    outcomes = set()
    for folder in tmp_path.glob("store*"):
        ids = [found.id for found in scanned(tmp_path, folder.name)]
        raw = [read_run(path) for path in folder.glob("runs/*/*.json")]
        outcomes.add((len(ids), len(raw)))
        record(tmp_path, folder.name, run)
        assert [found.id for found in scanned(tmp_path, folder.name)] == [run.id]
        assert [read_run(path) for path in folder.glob("runs/*/*.json")] == [run]
    assert outcomes == {(0, 0), (0, 1), (1, 1)}
    assert [path.stat().st_size for path in tmp_path.glob("store-1/runs/*/.*.tmp")] == [100]


@pytest.mark.parametrize(("moment", "arrives"), [("pre-receive", False), ("post-receive", True)])
def test_a_branch_survives_a_kill_during_the_push(repository, origin, tmp_path, moment, arrives):
    first, second = run_at(1), run_at(2)
    record(repository, "branch:data", first)
    (tmp_path / "run.json").write_bytes(serialise(second))
    hook = origin / "hooks" / moment
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nkill -KILL 0\n")  # The writer's own process group.
    hook.chmod(0o755)
    command = ["env", f"TMPDIR={tmp_path}", sys.executable, "-m", "ci_bench", "record"]
    done = subprocess.run(
        [*command, "../run.json", "--store=branch:data"], cwd=repository, start_new_session=True
    )
    assert done.returncode == -signal.SIGKILL
    assert len(scanned(repository, "branch:data")) == 1 + arrives
    hook.unlink()
    record(repository, "branch:data", second)
    assert {found.id for found in scanned(repository, "branch:data")} == {first.id, second.id}


def test_writers_that_create_one_folder_at_once_lose_nothing(repository):
    runs = [run_at(number % 3, runner=f"box-{number}") for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda run: record(repository, ".ci-bench", run), runs * 2))
    found = scanned(repository, ".ci-bench")
    assert sorted(one.id for one in found) == sorted(run.id for run in runs)
    assert git(repository, "status", "--porcelain") == ""


@BOTH_KINDS
def test_a_scan_names_each_unreadable_file_and_gives_the_rest(repository, spec, monkeypatch):
    monkeypatch.setattr(branch, "_FILES_FETCHED_AT_ONCE", 4)
    monkeypatch.setattr(branch, "_BYTES_READ_AT_ONCE", 700)
    runs = [run_at(number, measured("add", number + 1.0)) for number in range(7)]
    damaged = {
        RunKey.of(run_at(10)).path(SUMMARIES): b"",
        RunKey.of(run_at(11)).path(SUMMARIES): b'{"format": "ci-bench/summary", "version": 2}',
        RunKey.of(run_at(12)).path(IMPORTED): b'{"runner": "box", "series": []}\n\n',
    }
    with open_store(spec, repository) as store:
        store.add(runs)
        store.files.create(damaged)
    found = scanned(repository, spec)
    times = {one.id: one.series[0].median() for one in found if isinstance(one, Summary)}
    assert times == {run.id: run.measurements[0].median() for run in runs}
    said = [one.message for one in found if isinstance(one, Caveat)]
    assert [sum(path in message for message in said) for path in damaged] == [1, 1, 1]


def test_of_many_unreadable_files_a_few_are_named_and_the_rest_counted(store, tmp_path):
    count = WINDOW + 10  # More than a baseline reads at once.
    runs = [run_at(number) for number in range(count)]
    store.add(runs)
    for path in tmp_path.glob("store/summaries/*/*"):
        path.write_text("{")
    _, *of_baseline = find_baseline(store, ancestors_of(count), run_at(count)).caveats
    of_history = PackedRuns(store.scan(), lambda *_: True).caveats
    for *named, rest in of_baseline, of_history, plan_pruning(store, runs[0].time).caveats:
        assert [".json is not valid" in one.message for one in named] == [True] * 3
        assert rest.message == f"{count - 3} more unreadable summaries are left out."


def test_a_store_of_the_first_layout_opens_whole(tmp_path):
    name = (
        "51/51f6b107cd1e9df907899ff24a3bc21a441d55b2-26f8567f2569-dc7b9e826e484fecbaa1c439d9c5dfa4"
    )
    for area, sample in (("runs", "run-1"), ("summaries", "summary-1")):
        (tmp_path / area / "51").mkdir(parents=True)
        shutil.copy(SAMPLES / f"{sample}.json", tmp_path / area / f"{name}.json")
    run = read_run(SAMPLES / "run-1.json")
    with open_store(".", tmp_path) as store:
        [summary] = store.scan()
        assert store.run_keys(RUNS) == [RunKey.of(run)]
        baseline = find_baseline(store, [run.commit], run)
    assert [one.key for one in summary.series] == [one.key for one in run.measurements]
    assert (baseline.commit, baseline.caveats, summary.imported) == (run.commit, [], False)


def test_an_imported_run_is_no_baseline_however_alike(store):
    store.add([run_at(0)])
    [own] = store.scan()
    store.files.remove([RunKey.of(own).path(SUMMARIES)])
    store.add_imported([own.model_copy(update={"imported": True})])
    baseline = find_baseline(store, ancestors_of(0), run_at(1))
    assert (baseline.history, len(list(store.scan()))) == ({}, 1)
    assert "only imported runs" in baseline.absence


@pytest.mark.parametrize("on_branch", [False, True])
def test_the_generated_store_is_a_real_one(tmp_path, on_branch):
    big = make_store(tmp_path / "big", 50, 3, seed=1, branch=on_branch)
    with open_store(big.store, big.root) as store:
        assert sorted(one.commit for one in store.scan()) == sorted(big.commits)
        baseline = find_baseline(store, git(big.root, "rev-list", "main").split(), big.head())
    assert [len(past) for past in baseline.history.values()] == [WINDOW] * 3
