"""Which imported results become the past of an asv case."""

import pytest

from ci_bench.history.points import PackedRuns
from ci_bench.model.run import NO_PLACE, Case
from ci_bench.model.summary import SeriesSummary, Summary

IMPORTED = Case(id=f"{NO_PLACE}::time_it", file=NO_PLACE, benchmark="time_it", framework=NO_PLACE)
OURS = Case(id="a.py::time_it", file="a.py", benchmark="time_it", continues="asv")


def run(case, runner, seconds):
    backend = "asv" if case.is_imported else "cpu"
    series = SeriesSummary(case=case, backend=backend, seconds=[seconds])
    return Summary(commit="abcd", runner=runner, series=[series])


def timelines(runs, backend=None):
    packed = PackedRuns(runs, lambda series, _: backend in (None, series.backend))
    return {(one.backend, one.runner): sorted(one.seconds) for one in packed.series}


def test_with_several_runners_a_past_goes_only_to_its_namesake():
    runs = [run(IMPORTED, "a", 1), run(IMPORTED, "old", 2), run(OURS, "a", 3), run(OURS, "b", 4)]
    assert timelines(runs) == {("cpu", "a"): [1, 3], ("cpu", "b"): [4], ("asv", "old"): [2]}


@pytest.mark.parametrize(
    ("backend", "expected"), [("cpu", {("cpu", "new"): [1, 2]}), ("asv", {("asv", "old"): [1]})]
)
def test_a_filter_keeps_the_past_of_what_it_admits(backend, expected):
    assert timelines([run(OURS, "new", 2), run(IMPORTED, "old", 1)], backend) == expected
