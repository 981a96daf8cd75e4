"""What results mean for the job, and for the commit status."""

from ci_bench.errors import ExitStatus
from ci_bench.github.destination import State
from ci_bench.report.view import Report

USUAL_FAILURES = frozenset({"regression", "error"})
_STATUSES = {
    "regression": ExitStatus.REGRESSION,
    "error": ExitStatus.REGRESSION,
    "incomplete": ExitStatus.INFRASTRUCTURE,
    "inconclusive": ExitStatus.INCONCLUSIVE,
}


def problems_in(report: Report) -> list[str]:
    """All that apply, gravest first. The report's status names one, which could hide the rest."""
    applies = {
        "regression": report.counts.regressions > 0,
        "error": report.counts.new_errors > 0,
        "incomplete": report.counts.unavailable > 0 or bool(report.absences),
        "inconclusive": report.inconclusive,
    }
    return [problem for problem in _STATUSES if applies[problem]]


def job_status(report: Report, fail_on: frozenset[str]) -> ExitStatus:
    """`incomplete` always fails: a dead driver, or a dead runner, must not pass."""
    failing = [one for one in problems_in(report) if one in fail_on or one == "incomplete"]
    return _STATUSES[failing[0]] if failing else ExitStatus.FINE


def commit_state(report: Report, fail_on: frozenset[str]) -> State:
    status = job_status(report, fail_on)
    if status is not ExitStatus.INFRASTRUCTURE:
        return "failure" if status else "success"
    return "pending" if report.only_waiting else "error"
