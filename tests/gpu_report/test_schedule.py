"""Time limits, and a part's failure. CI runs the whole report in its short form."""

import sys
import time

import psutil

from benchmarks.gpu_report import hardware_tests
from benchmarks.gpu_report.job import Job
from benchmarks.gpu_report.schedule import Part, run_parts
from benchmarks.gpu_report.table import Line, render

DEAF = "trap '' TERM; sleep 600 & echo $!; wait"
TESTS = """
import os, pytest

@pytest.fixture
def broken():
    yield
    raise OSError

def test_passes(): pass
def test_skips(): pytest.skip()
def test_fails(): assert "the reason" == ""
def test_cannot_tidy_up(broken): pass
def test_is_stopped(): os._exit(9)
def test_comes_too_late(): pass
"""


def job_in(folder, seconds):
    return Job("cpu", False, folder / "part.log", folder, time.monotonic() + seconds)


def has_ended(pid):
    try:
        for _ in range(1000):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.01)
    except psutil.NoSuchProcess:
        return True
    return False


def lines_of(parts, folder):
    return list(run_parts(parts, 600, folder, backend="cpu", short=False))


def test_a_part_that_fails_keeps_its_lines_and_stops_no_other(tmp_path):
    def crashing(job):
        yield Line("early", "found")
        raise KeyError("row")

    def refused(job):
        yield job.run(["sh", "-c", "echo why >&2; exit 7"]).require(0)

    def sound(job):
        yield Line("late", "found")

    lines = lines_of([Part(one.__name__, one, 1) for one in (crashing, refused, sound)], tmp_path)
    assert [(line.subject, line.found, line.in_the_short_form().met) for line in lines] == [
        ("early", "found", None),
        ("crashing", "KeyError: see crashing.log", False),
        ("refused", "exit status 7: see refused.log", False),
        ("late", "found", None),
    ]
    assert "KeyError: 'row'" in (tmp_path / "crashing.log").read_text()
    assert "\nwhy\n" in (tmp_path / "refused.log").read_text()


def test_unused_time_goes_to_the_later_parts(monkeypatch, tmp_path):
    now, deadlines = [0], []
    monkeypatch.setattr("benchmarks.gpu_report.schedule.time.monotonic", lambda: now[0])

    def taking_60_seconds(job):
        deadlines.append(job.deadline)
        now[0] += 60
        return []

    lines_of([Part(str(share), taking_60_seconds, share) for share in (3, 2, 1)], tmp_path)
    assert deadlines == [300, 60 + 360, 600]


def test_the_limit_ends_a_command_and_its_children_though_they_ignore_signals(tmp_path):
    job = job_in(tmp_path, 4)
    finished = job.run(["sh", "-c", DEAF])
    assert finished.status is None
    assert has_ended(int(finished.stdout))
    assert job.run(["touch", tmp_path / "started"]).status is None
    assert not (tmp_path / "started").exists()


def test_tests_that_were_cut_short_keep_their_outcomes_and_reasons(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    (tmp_path / "test_some.py").write_text(TESTS)
    notes = tmp_path / "notes"
    command = [sys.executable, "-m", "pytest", "-p", hardware_tests.__name__, tmp_path]
    variables = {"GPU_REPORT_NOTES": str(notes), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    finished = job_in(tmp_path, 600).run(command, variables=variables)
    line = hardware_tests.summarise(notes, on_gpu=True)
    assert (line.found, line.met) == ("2 failed, 2 not reached, 1 passed, 1 skipped", False)
    assert "the reason" in finished.stdout


def test_the_table_has_a_row_for_each_line_whatever_its_text():
    lines = [Line("a|b", "two\nlines", "none", False), Line("peer", "3 s")]
    assert render(lines).splitlines() == [
        "| Check | Target | Found     | Result |",
        "| ----- | ------ | --------- | ------ |",
        "| a\\|b  | none   | two lines | MISSED |",
        "| peer  |        | 3 s       |        |",
    ]
