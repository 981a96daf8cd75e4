"""What results mean for the job, and for the commit status."""

from ci_bench.errors import ExitStatus
from ci_bench.github.destination import State
from ci_bench.report.view import Report

USUAL_FAILURES = frozenset({"regression", "error"})


def problems_in(report: Report) -> list[str]:
    return list(report.outcome.problems)


def job_status(report: Report, fail_on: frozenset[str]) -> ExitStatus:
    return report.outcome.status_failing_on(fail_on)


def commit_state(report: Report, fail_on: frozenset[str]) -> State:
    status = job_status(report, fail_on)
    if status is not ExitStatus.INFRASTRUCTURE:
        return "failure" if status else "success"
    return "pending" if report.outcome.only_waiting else "error"
