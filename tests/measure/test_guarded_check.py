"""A change that edits its own check, through the real command."""

from ci_bench.report.view import build_report
from tests.scratch_project import COSTED, HEALTHY

SKIPS = HEALTHY.replace("healthy", "skips").replace("return", "skip('never'); return")
RATED = COSTED.replace("costed", "rated").replace("mylib.COST", "1")


def test_settings_hide_nothing_and_a_dropped_metric_is_not_judged(project):
    project.write("mylib.py", "COST = 1")
    project.benchmarks(COSTED)
    project.benchmarks(RATED, SKIPS, name="rated")
    moved = project.benchmarks(HEALTHY, name="moved")
    project.branch()
    project.write("mylib.py", "COST = 3")
    project.benchmarks(RATED.replace("[cost]", "[]"), SKIPS, name="rated")
    project.write("perf/bench_moved.py", moved.read_text())
    moved.unlink()
    project.settings('paths = "perf"\ntimeout = 0.001\nmode = "stored"\nexplain = 0')

    outcome = project.check()
    assert (outcome.status, outcome.cost_ratio) == (1, 3), outcome.stdout
    unjudged = build_report([outcome.result]).unjudged
    assert [(one.name, one.metric) for one in unjudged if one.judged != "unclear"] == [
        ("rated", "cost, lower is better")
    ]


def test_against_a_store_what_it_lacks_or_head_skips_is_not_judged(project):
    project.settings('store = "runs"\nmode = "stored"')
    project.benchmarks(HEALTHY, SKIPS)
    project.benchmarks(HEALTHY.replace("healthy", "unrecorded"), name="other")
    project.branch()
    assert project.cli("record", project.run("benchmarks/bench_main.py").file).status == 0
    project.benchmarks(HEALTHY.replace("return", "skip('now'); return"), SKIPS)
    project.settings('store = "elsewhere"\nmode = "stored"')
    unjudged = build_report([project.check().result]).unjudged
    assert {one.name: one.judged for one in unjudged} == {"healthy": "skipped", "unrecorded": "new"}


def test_a_skip_is_an_error_only_if_the_project_itself_no_longer_imports(project):
    test = "import pytest\n{}\ndef test_{}(benchmark):\n    {}\n    benchmark(sum, range(2000))\n"
    needs = "pytest.importorskip({!r}, exc_type=ImportError)".format
    project.write("broken.py", "")
    project.write("benchmarks/test_file.py", test.format(needs("broken"), "file", ""))
    project.write("benchmarks/test_case.py", test.format("", "case", needs("broken")))
    project.write("benchmarks/test_extra.py", test.format("", "extra", ""))
    project.branch()
    project.write("benchmarks/test_extra.py", test.format("", "extra", needs("absent_extra")))
    [extra] = project.check("-k", "extra").result.rows
    assert (extra.verdict, extra.missed) == ("skipped", True)

    project.write("benchmarks/test_extra.py", test.format("", "extra", ""))
    project.write("broken.py", "from os import no_such_name")
    outcome = project.check()
    errors = {row.case.file: row.error for row in outcome.result.rows if row.error}
    assert set(errors) == {"benchmarks/test_file.py", "benchmarks/test_case.py"}
    assert all("no_such_name" in error.message for error in errors.values())
    assert outcome.status == 1


def test_a_new_first_case_does_not_take_its_files_import_from_the_stored_one(project):
    project.settings('store = "runs"\nmode = "stored"')
    project.benchmarks(HEALTHY)
    project.branch()
    assert project.cli("record", project.run().file).status == 0
    project.benchmarks(HEALTHY.replace("healthy", "added"), HEALTHY)
    imports = [
        (row.case.benchmark, one.base_value is not None)
        for row in project.check().result.rows
        for one in row.metrics
        if one.name == "import"
    ]
    assert imports == [("healthy", True)]
