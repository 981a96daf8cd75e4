"""The files that the release wrote open whole, and new files have the same form and place."""

import json
import shutil

import pytest

from tests.contract.checks import assert_keeps, output_of, read_json, rows_of, write_json
from tests.contract.sample_project import SAMPLES
from tests.in_process import run_in_process

STORE = SAMPLES / "store"


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(STORE, tmp_path / "store")


def files_in(folder, pattern="*/*/*.json"):
    return {str(file.relative_to(folder)): read_json(file) for file in folder.glob(pattern)}


def assert_same_history(text):
    now, released = json.loads(text), read_json(SAMPLES / "history.json")
    for history in (now, released):
        # The manual promises only which changes share a group, and three fields of a metric.
        groups = [change["group"] for change in history["changes"]]
        for change in history["changes"]:
            change["group"] = groups.index(change["group"])
            (change["metric"] or {}).pop("footprint", None)
    assert_keeps(now, released)


def test_history_reads_every_file_and_has_every_field(sample_project, store):
    project, _ = sample_project
    outcome = run_in_process(project, "history", "--store", store, "--format=json")
    assert (outcome.status, outcome.stderr) == (0, "")
    assert_same_history(outcome.stdout)
    assert files_in(store) == files_in(STORE)


def test_a_store_on_a_branch_is_read_too(project, sample_project):
    shutil.copytree(STORE, project.root, dirs_exist_ok=True)
    project.write(".ci-bench-store", "The release marks its branch with a file of this name.")
    project.git("switch", "-q", "-c", "ci-bench-data")
    project.commit()
    project.git("fetch", "-q", sample_project[0].root, "main:main")
    project.git("switch", "-q", "main")
    history = output_of(project, "history", "--store=branch:ci-bench-data", "--format=json")
    assert_same_history(history)


def test_recording_old_runs_loses_nothing_and_gives_the_same_files(project):
    output_of(project, "record", *STORE.glob("runs/*/*.json"))
    written = files_in(project.root / ".ci-bench")
    assert_keeps(written, files_in(STORE, "runs/*/*") | files_in(STORE, "summaries/*/*"))
    assert ".ci-bench" not in project.git("status", "--porcelain")


def test_recording_or_importing_what_the_release_stored_adds_nothing(sample_project, store):
    project, _ = sample_project
    output_of(project, "record", SAMPLES / "run.json", "--store", store)
    output_of(project, "import", SAMPLES / "timings.csv", "--store", store)
    assert files_in(store) == files_in(STORE)


def test_an_imported_history_has_the_same_files(project):
    output_of(project, "import", SAMPLES / "timings.csv")
    assert_keeps(files_in(project.root / ".ci-bench"), files_in(STORE, "imported/*/*"))


def test_pruning_removes_only_raw_samples(project, store):
    for file in [*store.glob("runs/*/*"), *store.glob("summaries/*/*")]:
        # The same month of a year long past, so that today's date does not matter.
        run = read_json(file)
        write_json(file, run | {"time": "2020-01" + run["time"][len("2020-01") :]})
    before = files_in(store)
    output_of(project, "prune", "--store", store, "--dry-run")
    assert files_in(store) == before
    output_of(project, "prune", "--store", store)
    gone = before.keys() - files_in(store).keys()
    assert {name.split("/")[0] for name in gone} == {"runs"}
    assert len(files_in(store, "runs/*/*")) == 1


def test_the_dashboard_is_built_from_them(sample_project, store, tmp_path):
    project, _ = sample_project
    output_of(project, "dashboard", "--store", store, "--output", tmp_path / "site")
    page = (tmp_path / "site" / "index.html").read_text(encoding="utf-8")
    assert [name for name in ("costed", "test_sum", "SumAll", "softmax") if name not in page] == []
    assert list(tmp_path.glob("site/data/ci-bench-*.js"))


@pytest.mark.parametrize("name", ["run.json", "paired.json"])
def test_an_unknown_field_is_ignored_and_a_newer_version_is_refused(project, name):
    result, file = read_json(SAMPLES / name), project.outside / name
    write_json(file, result | {"added_later": 1})
    assert rows_of(project, file) == rows_of(project, SAMPLES / name)
    write_json(file, result | {"version": 99})
    outcome = run_in_process(project, "report", file)
    assert outcome.status == 2
    assert "99" in outcome.stderr
