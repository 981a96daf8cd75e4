"""What results mean for the job."""

from collections.abc import Sequence

from ci_bench.errors import ExitStatus
from ci_bench.report.view import Report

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
        "incomplete": report.counts.unavailable > 0 or report.status == ExitStatus.INFRASTRUCTURE,
        "inconclusive": report.status == ExitStatus.INCONCLUSIVE,
    }
    return [problem for problem in _STATUSES if applies[problem]]


def job_status(problems: Sequence[str], fail_on: frozenset[str]) -> ExitStatus:
    """`incomplete` always fails: a dead driver must not pass."""
    failing = [problem for problem in problems if problem in fail_on or problem == "incomplete"]
    return _STATUSES[failing[0]] if failing else ExitStatus.FINE
