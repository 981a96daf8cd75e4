import json
from pathlib import Path

import pytest

from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.errors import UsageError
from ci_bench.formats.files import ForeignFile
from ci_bench.importers.imported_history import import_history
from ci_bench.store import store as store_module
from ci_bench.store.store import open_store
from tests.store.runs import new_repository

SAMPLES = Path(__file__).parents[3] / "shared/samples"
HEADER = "commit,time,add\n"
ROWS = [
    "ABC1,2024-01-05T09:30:10Z,1.0001\n",
    "abc2,2024-01-20T09:30:20Z,2\n",
    "abc2,2024-01-20T09:30:40Z,3\n",
]


class Importer:
    def __init__(self, root, spec=".ci-bench"):
        self.root, self.spec = root, spec

    def __call__(self, *lines, name="history.csv", unit=None, runner=None, replace=False):
        (self.root / name).write_text("".join(lines))
        project = Project(self.root, self.root, Settings(store=self.spec))
        tallies, _ = import_history(project, ForeignFile(self.root / name, unit), runner, replace)
        return [(one.runner, one.added, one.known) for one in tallies]

    def stored(self):
        with open_store(self.spec, self.root) as store:
            found = sorted(store.scan(), key=lambda one: one.time)
        assert all(one.imported for one in found)
        return [(one.commit, one.series[0].median()) for one in found]


@pytest.fixture
def bring(tmp_path):
    return Importer(tmp_path)


@pytest.mark.parametrize("spec", [".ci-bench", "branch:data"])
def test_only_new_rows_are_added_unless_the_old_are_replaced(tmp_path, monkeypatch, spec):
    monkeypatch.setattr(store_module, "_BYTES_WRITTEN_AT_ONCE", 700)
    bring = Importer(new_repository(tmp_path / "clone"), spec)
    assert bring(HEADER, *ROWS[:2]) == [("csv", 2, 0)]
    assert bring(HEADER, *ROWS[:2]) == [("csv", 0, 2)]
    assert bring(HEADER, *ROWS, name="longer.csv") == [("csv", 1, 2)]
    assert bring.stored() == [("ABC1", 1.0001), ("abc2", 2), ("abc2", 3)]
    assert bring(HEADER, *ROWS[1:], unit="ms", replace=True) == [("csv", 2, 0)]
    assert bring.stored() == [("abc2", 0.002), ("abc2", 0.003)]


def test_a_spreadsheets_copy_adds_nothing(bring):
    bring(HEADER, *ROWS)
    saved = "abc1,1/5/24 9:30,1.00\nabc2,1/20/24 9:30,2\nabc2,1/20/24 9:30,3\n"
    assert bring(HEADER, saved) == [("csv", 0, 3)]


def test_another_unit_is_refused_and_nothing_is_added(bring):
    bring(HEADER, ROWS[0])
    with pytest.raises(UsageError, match=r"0.001 s for 'add' at ABC1.* has 1 s; give --replace"):
        bring(HEADER, *ROWS, unit="ms")
    assert len(bring.stored()) == 1


def test_unrelated_files_never_become_one_series_unasked(bring):
    bring(HEADER, ROWS[0])
    assert bring(HEADER, ROWS[1], name="gpu.csv") == [("gpu", 1, 0)]
    assert bring(HEADER, ROWS[1], name="gpu.csv") == [("gpu", 0, 1)]
    later = "abc9,2025-01-01,1\n"
    with pytest.raises(UsageError, match="no row in common"):
        bring(HEADER, later, name="gpu.csv")
    assert bring(HEADER, later, runner="gpu") == [("gpu", 1, 0)]


@pytest.mark.parametrize("direction", [1, -1])
def test_rows_of_one_day_keep_their_order(bring, direction):
    days = {"fff1": 1, "aaa2": 1, "ccc3": 1, "bbb4": 2}
    bring(HEADER, *[f"{commit},2024-01-0{day},1\n" for commit, day in days.items()][::direction])
    assert [commit for commit, _ in bring.stored()] == list(days)


def test_each_suite_is_a_runner_and_may_lose_its_oldest_runs(bring):
    def data(*minutes):
        bench = {"name": "add", "value": 1, "unit": "s"}
        run = {"commit": {"id": "abc1"}, "tool": "go", "benches": [bench]}
        runs = [run | {"date": 1704447000000 + 60_000 * minute} for minute in minutes]
        return json.dumps({"entries": {"CPython": runs, "PyPy": runs}})

    assert bring(data(0, 1)) == [("CPython", 2, 0), ("PyPy", 2, 0)]
    assert bring(data(1, 2)) == [("CPython", 1, 1), ("PyPy", 1, 1)]
    assert bring(data(0), runner="mac") == [("mac/CPython", 1, 0), ("mac/PyPy", 1, 0)]


def test_the_command(project):
    project.write("history.csv", "".join([HEADER, *ROWS]))
    outcome = project.cli("import", "history.csv", "--store", "kept", "--runner", "\x1b[2J")
    assert (outcome.status, outcome.stdout) == (0, "")
    assert "read as seconds" in outcome.stderr
    assert r"Imported 3 run(s) as runner \x1b[2J" in outcome.stderr
    assert len(Importer(project.root, "kept").stored()) == 3


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"cannot read .*absent\.csv"):
        ForeignFile(tmp_path / "absent.csv")


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="../shared/samples is absent")
def test_every_value_of_the_public_histories_is_read():
    paths = [*SAMPLES.glob("histories/*.csv"), *SAMPLES.glob("action-data-js/*.js")]
    assert paths
    for path in paths:
        text, is_csv = path.read_text(), path.suffix == ".csv"
        cells = [cell for line in text.splitlines()[1:] for cell in line.split(",")[2:] if cell]
        history = ForeignFile(path, "ns" if is_csv else None).history()
        count = sum(len(row.values) for rows in history.suites.values() for row in rows)
        expected = len(cells) if is_csv else text.count('"value":')
        assert (count, history.warnings) == (expected, []), path


def test_unreadable_earlier_imports_get_a_few_warnings_with_the_remedy(bring, tmp_path):
    bring(HEADER, *(f"abc{day},2024-01-0{day}T09:30:00Z,1\n" for day in range(1, 9)))
    for path in tmp_path.glob(".ci-bench/imported/*/*"):
        path.write_text("{")
    project, file = Project(tmp_path, tmp_path, Settings()), ForeignFile(tmp_path / "history.csv")
    _, warnings = import_history(project, file, None, False)
    *named, rest = (one for one in warnings if "--replace" in one)
    assert len(named) == 3
    assert rest == "5 more unreadable summaries are left out. --replace writes them again"
