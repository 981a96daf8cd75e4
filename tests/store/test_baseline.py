import pytest

from ci_bench.store.baseline import WINDOW, find_baseline
from ci_bench.store.store import open_store
from tests.store.runs import ancestors_of, commit_id, failed, measured, run_at

ADD = measured("add").key


def look_up(store, base, head=None):
    return find_baseline(store, ancestors_of(base), head or run_at(99_999, measured("add", [])))


def times(baseline, key=ADD):
    return [past.series.median() for past in baseline.history.get(key, [])]


def said(baseline):
    return " ".join(caveat.message for caveat in baseline.caveats)


def test_history_follows_ancestry_not_the_order_of_recording(store):
    store.add([run_at(number, measured("add", number + 1.0)) for number in (2, 0, 3, 1)])
    baseline = look_up(store, 2)
    assert (times(baseline), baseline.caveats) == ([3.0, 2.0, 1.0], [])


def test_runs_of_commits_that_a_force_push_removed_are_not_used(store):
    store.add([run_at("vanished")])
    baseline = look_up(store, 2)
    assert times(baseline) == []
    assert "no run of runner box at base or its ancestors" in said(baseline)


def test_an_empty_store_and_a_misspelt_runner_are_told_apart(store):
    assert "holds no runs yet" in said(look_up(store, 0))
    store.add([run_at(0, runner="Box")])
    assert "only of Box" in said(look_up(store, 0))


def test_shards_combine_and_repeated_runs_all_count(store):
    add, mul = measured("add"), measured("mul")
    store.add([run_at(0, add, shard=(1, 2)), run_at(0, mul, shard=(2, 2)), run_at(0, add)])
    baseline = look_up(store, 0, run_at(1, add, mul))
    assert (len(times(baseline)), len(times(baseline, mul.key)), len(baseline.series)) == (2, 1, 2)


def test_another_fingerprint_is_no_baseline_and_the_change_is_named(store):
    store.add([run_at(0, measured("add", 1.0)), run_at(1, measured("add", 2.0), torch="2.9")])
    baseline = look_up(store, 1)
    assert times(baseline) == [1.0]
    assert "torch from 2.9 to 2.8" in said(baseline)
    assert "M4" not in said(baseline)
    assert "add is stale" in said(baseline)


def test_an_edited_benchmark_starts_afresh(store):
    store.add([run_at(0, measured("add", source="v0"))])
    baseline = look_up(store, 0)
    assert times(baseline) == []
    assert "add was edited" in said(baseline)


def test_a_stale_baseline_says_how_old_it_is(store):
    store.add([run_at(0)])
    assert f"{commit_id(0)[:7]} (3 commits before base)" in said(look_up(store, 3))


@pytest.mark.parametrize("older", [[], [run_at(0, measured("add", 2.0))]])
def test_a_dirty_run_is_stored_and_is_no_baseline(store, older):
    store.add([*older, run_at(1, dirty=True)])
    baseline = look_up(store, 1)
    assert len(store.run_keys()) == len(older) + 1
    assert times(baseline) == [2.0] * len(older)
    assert "uncommitted changes" in said(baseline)


def test_a_run_with_a_dead_driver_is_passed_over(store):
    store.add([run_at(0), run_at(1, failed(kind="unavailable"))])
    baseline = look_up(store, 1)
    assert (baseline.commit, times(baseline)) == (commit_id(0), [1.0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"format": "ci-b', "not valid"),
        (b'{"format": "ci-bench/summary", "version": 1}', "damaged"),
        (b'{"format": "ci-bench/summary", "version": 2}', "upgrade ci-bench"),
    ],
)
def test_an_unreadable_file_is_named_and_the_rest_is_used(store, tmp_path, content, cause):
    store.add([run_at(number) for number in range(3)])
    [path] = tmp_path.glob(f"store/summaries/*/{commit_id(1)}*")
    path.write_bytes(content)
    (path.parent / ".DS_Store").touch()
    baseline = look_up(store, 2)
    [caveat] = baseline.caveats
    assert len(times(baseline)) == 2
    assert path.name in caveat.message
    assert cause in caveat.message


def test_a_case_that_is_seldom_run_is_found_behind_a_full_window(store):
    nightly = measured("nightly")
    store.add([run_at(0, nightly), *(run_at(number + 1) for number in range(WINDOW + 5))])
    baseline = look_up(store, WINDOW + 5, run_at(99, measured(), nightly))
    assert (len(times(baseline)), len(times(baseline, nightly.key))) == (WINDOW, 1)


@pytest.mark.parametrize(("folder", "name"), [("private/runs", "runs"), ("project/a/b", "a/b")])
def test_no_caveat_holds_the_absolute_path_of_a_store(tmp_path, folder, name):
    with open_store(str(tmp_path / folder), tmp_path / "project") as store:
        empty = said(look_up(store, 0))
        store.add([run_at(0)])
        elsewhere = said(look_up(store, 0, run_at(1, runner="other")))
        [summary] = (tmp_path / folder).glob("summaries/*/*")
        summary.unlink()
        summary.mkdir()
        unreadable = said(look_up(store, 0))
    assert f": {name} holds no runs yet" in empty
    assert f": {name} has no run of runner other" in elsewhere
    assert f"Left out of {name}: cannot read summaries/" in unreadable
    assert str(tmp_path) not in empty + elsewhere + unreadable
