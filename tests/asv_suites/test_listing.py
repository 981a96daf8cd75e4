"""The cases of an asv suite, their names and their hashes."""

from tests.asv_suites.suite_files import write_suite
from tests.listed_cases import cases_in

EVERY_FORM = """
import abc
from asv_runner.benchmarks.mark import parameterize, skip_benchmark, skip_benchmark_if
from benchmarks.common import Shared

def time_plain(): pass
def track_grid(size, shape): pass
track_grid.params, track_grid.param_names = ([1, 2.5], [(1, 2)]), ["size"]

def renamed(): pass
renamed.benchmark_name = "other.mem_thing"

@parameterize({"word": ["a", None]})
def peakmem_marked(word): pass

@skip_benchmark
def time_skipped(): pass
@skip_benchmark_if(False)
def timeraw_kept(): pass
def _time_private(): pass
def timer(): pass

class Objects:
    def __init__(self):
        self.params = [object(), object(), len]
    def TimeCamel(self, value): pass

class Abstract(abc.ABC):
    @abc.abstractmethod
    def make(self): pass
    def time_made(self): pass

class Concrete(Abstract):
    def make(self): pass
"""


def test_cases_get_asvs_names(project):
    write_suite(project, EVERY_FORM, folder="asv_bench/benchmarks")
    project.write("asv_bench/benchmarks/common.py", "class Shared:\n def time_it(self): pass")
    project.write("asv_bench/benchmarks/bench_helpers.py", "def helper(): pass")
    cases = cases_in(project.root)
    assert {title: case.params for title, case in cases.items()} == {
        "cases.Shared.time_it": {},
        "common.Shared.time_it": {},
        "cases.time_plain": {},
        "cases.track_grid(1, (1, 2))": {"size": 1, "param2": "(1, 2)"},
        "cases.track_grid(2.5, (1, 2))": {"size": 2.5, "param2": "(1, 2)"},
        "other.mem_thing": {},
        "cases.peakmem_marked('a')": {"word": "a"},
        "cases.peakmem_marked(None)": {"word": None},
        "cases.timeraw_kept": {},
        "cases.Objects.TimeCamel(<object object> (0))": {"param1": "<object object> (0)"},
        "cases.Objects.TimeCamel(<object object> (1))": {"param1": "<object object> (1)"},
        "cases.Objects.TimeCamel(<built-in function len>)": {"param1": "<built-in function len>"},
        "cases.Concrete.time_made": {},
    }
    assert cases["cases.peakmem_marked('a')"].benchmark == "cases.peakmem_marked"


SORTING = """
SIZE = 10
class Sorting:
    params, param_names = [1, 2], ["n"]
    timeout = 5
    def setup(self, n):
        self.items = list(range(SIZE))
    def time_up(self, n):
        sorted(self.items)
    def time_down(self, n):
        sorted(self.items, reverse=True)
"""


def test_a_sweep_keeps_the_ids_that_the_grid_has(project):
    write_suite(project, SORTING)
    cases = cases_in(project.root, {"n": ["2", "1e3"]})
    swept = {title: case.swept for title, case in cases.items() if "up" in title}
    assert swept == {"cases.Sorting.time_up(2)": False, "cases.Sorting.time_up(1000)": True}


def test_a_hash_changes_only_with_the_work_of_its_own_benchmark(project):
    def hashes(text):
        write_suite(project, text)
        cases = cases_in(project.root)
        return [cases[f"cases.Sorting.time_{way}(1)"].source_hash for way in ("up", "down")]

    up, down = hashes(SORTING)
    other = SORTING.replace("[1, 2]", "[1, 3]").replace("= 5", "= 9").replace("=True", "=1")
    assert [new == old for new, old in zip(hashes(other), (up, down), strict=True)] == [True, False]
    assert {up, down}.isdisjoint(hashes(SORTING.replace("= 10", "= 20")))


def test_two_suites_may_have_the_same_name(project):
    for part in ("a", "b"):
        project.write(f"{part}/asv.conf.json", "{}")
        project.write(f"{part}/benchmarks/__init__.py", f"NAME = {part!r}")
        text = "from . import NAME\ndef time_it(name): pass\ntime_it.params = [NAME]"
        project.write(f"{part}/benchmarks/cases.py", text)
    assert set(cases_in(project.root)) == {"cases.time_it('a')", "cases.time_it('b')"}
