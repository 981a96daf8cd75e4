"""A file's import time, on a clock that only the modules move."""

import builtins
import importlib
import sys
import warnings
from importlib.machinery import SourceFileLoader
from types import SimpleNamespace

import pytest

from ci_bench.worker.import_times import ImportStopwatch, ImportTimes

MODULES = {
    "shared_lib/__init__.py": "from . import heavy\nfake_clock.now += 1",
    "shared_lib/heavy.py": "SIZE = 1\nfake_clock.now += 100",
    "timed_a.py": "import shared_lib\nfake_clock.now += 10",
    "timed_b.py": "from shared_lib.heavy import SIZE\nfake_clock.now += 20",
    "timed_c.py": "fake_clock.now += 30",
    "timed_conftest.py": "fake_clock.now += 1000",
    "timed_old.py": "import warnings\nwarnings.warn('old', stacklevel=2)",
    "timed_user.py": "import timed_old",
}


@pytest.fixture
def clock(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0)
    for name, text in MODULES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"import fake_clock\n{text}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "fake_clock", clock)
    monkeypatch.setattr("ci_bench.worker.import_times.perf_counter", lambda: clock.now)
    yield clock
    for name in [name for name in sys.modules if name.startswith(("timed_", "shared_lib"))]:
        del sys.modules[name]


def load(times, root, names):
    for name in names:
        with times.recording(f"timed_{name}.py"):
            importlib.import_module(f"timed_{name}")
    return {name: times.seconds_for(f"timed_{name}.py", root) for name in names}


@pytest.mark.parametrize("order", ["abc", "cba"])
def test_a_shared_library_counts_for_its_users_in_any_order(clock, tmp_path, order):
    importing = builtins.__import__
    assert load(ImportTimes(), tmp_path, order) == {"a": 111, "b": 121, "c": 30}
    assert builtins.__import__ is importing


def test_conftests_count_but_neither_the_runner_nor_compiling(clock, tmp_path, monkeypatch):
    def compile_slowly(self, data, path, **options):
        clock.now += 5000
        return compile(data, path, "exec")

    monkeypatch.setattr(SourceFileLoader, "source_to_code", compile_slowly)
    times = ImportTimes()
    with times.recording(None):
        clock.now += 7
        importlib.import_module("timed_conftest")
    assert load(times, tmp_path, "c") == {"c": 1030}


def test_a_warning_still_names_the_importer(clock, tmp_path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        load(ImportTimes(), tmp_path, ["user"])
    assert [one.filename for one in caught] == [str(tmp_path / "timed_user.py")]


def test_the_stopwatch_counts_only_imports(clock):
    stopwatch = ImportStopwatch()
    with stopwatch.running():
        clock.now += 7
        importlib.import_module("timed_a")
    assert stopwatch.seconds == 111
