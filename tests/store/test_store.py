import pytest

from ci_bench.errors import UsageError
from ci_bench.git.command import git
from ci_bench.model.files import read_run
from ci_bench.store.store import open_store
from tests.store.runs import failed, measured, run_at


@pytest.mark.parametrize("spec", [".ci-bench", "branch:data"])
def test_a_run_comes_back_and_recording_twice_adds_nothing(repository, spec):
    run = run_at(1, measured("add", [1.0, 3.0]), failed("mul"), runner="Mac / büro")
    for again in (run, run.model_copy(update={"measurements": []})):
        with open_store(spec, repository) as store:
            store.add([again])
    with open_store(spec, repository) as store:
        summaries, caveats = store.summaries(store.run_keys())
    [summary] = summaries.values()
    assert (summary.id, summary.runner, caveats) == (run.id, run.runner, [])
    assert summary.series[0].seconds == [1.0, 3.0]
    assert summary.series[1].error.details == ""


def test_the_raw_run_is_kept_whole(store, tmp_path):
    run = run_at(1, measured(), failed("mul"))
    store.add([run])
    assert [read_run(path) for path in tmp_path.glob("store/runs/*/*.json")] == [run]


def test_a_run_with_no_commit_is_refused_before_anything_is_written(store, tmp_path):
    with pytest.raises(UsageError, match="no commit"):
        store.add([run_at(1), run_at(2).model_copy(update={"commit": None})])
    assert not (tmp_path / "store").exists()


def test_reading_creates_nothing(store, tmp_path):
    assert store.run_keys() == []
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("spec", [".ci-bench", "notes", "notes/new/store", "."])
def test_a_folder_hides_its_own_files_and_never_the_users(repository, spec):
    own = ["notes/plan.md", "notes/runs/loss.txt", "runs/loss.txt"]
    for name in own:
        (repository / name).parent.mkdir(exist_ok=True)
        (repository / name).touch()
    with open_store(spec, repository) as store:
        store.add([run_at(1), run_at(2)])
        assert len(store.run_keys()) == 2
    assert git(repository, "ls-files", "--others", "--exclude-standard").split() == own


@pytest.mark.parametrize(
    ("spec", "cause"),
    [("", "no name"), ("code.py", "code.py"), ("branch:", "no such name"), ("branch:a b", "a b")],
)
def test_a_bad_store_is_a_usage_error(repository, spec, cause):
    with pytest.raises(UsageError, match=cause), open_store(spec, repository) as store:
        store.add([run_at(1)])
    with pytest.raises(UsageError, match=cause), open_store(spec, repository) as store:
        store.run_keys()
