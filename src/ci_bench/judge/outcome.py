"""What a set of rows means as a whole."""

from collections.abc import Sequence

from ci_bench.errors import ExitStatus
from ci_bench.judge.rows import INTERRUPTED
from ci_bench.model.comparison import Row

_CONCLUSIONS = {"slower", "faster", "same", "fixed", "measured"}


def exit_status(rows: Sequence[Row]) -> ExitStatus:
    if any(row.regressed or row.newly_broken for row in rows):
        return ExitStatus.REGRESSION
    if any(row.unavailable for row in rows):
        return ExitStatus.INFRASTRUCTURE
    return ExitStatus.INCONCLUSIVE if why_inconclusive(rows) else ExitStatus.FINE


def why_inconclusive(rows: Sequence[Row]) -> str | None:
    ran = [row for row in rows if row.verdict not in ("removed", "skipped", "error")]
    concluded = sum(row.verdict in _CONCLUSIONS for row in ran)
    unclear = sum(row.verdict == "unclear" for row in ran)
    if any(row.reason == INTERRUPTED for row in ran):
        return "the run was interrupted"
    if not ran:
        return "no case ran"
    has_ratio = any(finding.ratio is not None for row in ran for finding in row.findings)
    if not concluded and not has_ratio and all(row.method != "paired" for row in ran):
        return "there was no baseline"
    return "most cases are unclear" if unclear > concluded else None
