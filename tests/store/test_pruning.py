from datetime import datetime, timedelta, timezone

import pytest

from ci_bench.errors import InfrastructureError
from ci_bench.git.command import git
from ci_bench.store import branch
from ci_bench.store.pruning import plan_pruning
from ci_bench.store.store import RUNS, SUMMARIES, RunKey, open_store
from tests.store.runs import run_at

START = datetime(2024, 1, 1, tzinfo=timezone.utc)
CUTOFF = START + timedelta(days=60)
SPEC = "branch:data"


def on_day(day, **fields):
    return run_at(day, time=START + timedelta(days=day), **fields)


def prune(store):
    pruning = plan_pruning(store, CUTOFF)
    store.files.remove(pruning.paths, for_good=True)
    return pruning


def raw_ids(store):
    return {entry.run_id for entry in store.run_keys(RUNS)}


def ids(runs):
    return {run.id for run in runs}


@pytest.mark.parametrize("spec", [".ci-bench", SPEC])
def test_old_samples_are_thinned_and_every_summary_stays(repository, spec):
    shards = [on_day(2, shard=(1, 2)), on_day(2, shard=(2, 2))]
    kept = [*shards, on_day(9, runner="other"), on_day(35), on_day(61), on_day(62)]
    thinned = [on_day(1, dirty=True), on_day(3), on_day(30), on_day(59)]
    with open_store(spec, repository) as store:
        store.add(kept + thinned)
        before = list(store.scan())
        assert prune(store).kept == len(kept)
    with open_store(spec, repository) as store:
        assert list(store.scan()) == before
        assert prune(store).paths == []
        store.add(thinned)
        assert raw_ids(store) == ids(kept)


def test_samples_with_no_readable_summary_stay(store):
    half_written, damaged = RunKey.of(on_day(2)), RunKey.of(on_day(3))
    store.add([on_day(1)])
    store.files.create(dict.fromkeys([half_written.path(RUNS), damaged.path(RUNS)], b"{}"))
    store.files.create({damaged.path(SUMMARIES): b"{"})
    [caveat] = prune(store).caveats
    assert damaged.run_id in caveat.message
    assert len(raw_ids(store)) == 3


def test_a_branch_forgets_the_samples_and_none_is_downloaded(repository, origin, monkeypatch):
    runs = [on_day(day) for day in range(5)]
    with open_store(SPEC, repository) as store:
        store.add(runs[:3])
        store.add(runs[3:])
    gone = git(origin, "rev-parse", f"data:{RunKey.of(runs[1]).path(RUNS)}")
    with open_store(SPEC, repository) as store:
        paths = plan_pruning(store, CUTOFF).paths
        monkeypatch.setenv("GIT_TRACE", str(origin.parent / "trace"))
        store.files.remove(paths, for_good=True)
    assert "upload-pack" not in (origin.parent / "trace").read_text()
    assert gone not in git(origin, "rev-list", "--objects", "--all")
    assert git(origin, "rev-list", "--count", "data") == "1"
    git(origin, "fsck", "--full")


@pytest.mark.parametrize("winner", ["writer", "pruner"])
def test_a_run_recorded_meanwhile_is_kept(repository, origin, winner):
    old, new = [on_day(1), on_day(2)], on_day(70)
    with open_store(SPEC, repository) as store:
        store.add(old)
    with open_store(SPEC, repository) as pruner, open_store(SPEC, repository) as writer:
        entries = writer.run_keys()
        paths = plan_pruning(pruner, CUTOFF).paths
        if winner == "writer":
            writer.add([new])
        pruner.files.remove(paths, for_good=True)
        assert len(writer.summaries(entries)[0]) == len(old)
        writer.add([new])
    with open_store(SPEC, repository) as store:
        assert (ids(store.scan()), raw_ids(store)) == (ids([*old, new]), {old[0].id, new.id})
    assert git(origin, "rev-list", "--count", "data") == ("1" if winner == "writer" else "2")


def test_a_remote_that_allows_no_force_push_is_left_alone(repository, origin, monkeypatch):
    monkeypatch.setattr(branch, "_LONGEST_PAUSE_SECONDS", 0)
    git(origin, "config", "receive.denyNonFastForwards", "true")
    with open_store(SPEC, repository) as store:
        store.add([on_day(1), on_day(2)])
        with pytest.raises(InfrastructureError, match=r"force-push.*non-fast-forward"):
            prune(store)
        assert len(raw_ids(store)) == 2


def test_the_command_lists_in_a_dry_run_what_it_then_removes(project):
    runs = [on_day(1), on_day(2), run_at(3), run_at(4)]
    with open_store(".ci-bench", project.root) as store:
        store.add(runs)
        dry = project.cli("prune", "--dry-run")
        assert (dry.status, dry.stdout) == (0, f"{RunKey.of(runs[1]).path(RUNS)}\n")
        assert raw_ids(store) == ids(runs)
        assert "Removed the raw samples of 1 of 4" in project.cli("prune").stderr
        assert raw_ids(store) == ids(runs) - {runs[1].id}
