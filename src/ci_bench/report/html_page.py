"""`report --format html`: one page that needs no network. Its tables also work without scripts."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timezone

from ci_bench import __version__
from ci_bench.model.run import Fingerprint
from ci_bench.report.lineup import line_up
from ci_bench.report.page_rows import sweep_words, verdict_rows
from ci_bench.report.sweep import SweepTable, tabulate
from ci_bench.report.view import Report
from ci_bench.report.web import html_environment
from ci_bench.report.wording import short_commit


@dataclass(frozen=True)
class _Machine:
    runner: str
    shared: Fingerprint
    """What is the same for all of its backends."""
    targets: list[tuple[str, Fingerprint]]
    """What is each target's own."""


def render_html(report: Report) -> str:
    sweep = tabulate(report, line_up(report.rows))
    return (
        html_environment()
        .get_template("report.html.j2")
        .render(
            report=report,
            sweep=sweep,
            commit=short_commit(report.commit),
            base_commit=short_commit(report.base_commit),
            measured_at=f"{report.measured_at.astimezone(timezone.utc):%Y-%m-%d %H:%M} UTC",
            machines=_machines(report),
            verdicts=verdict_rows(report),
            charted=[table for table in sweep.tables if _has_numbers(table)],
            sweep_words=sweep_words,
            version=__version__,
        )
    )


def _has_numbers(table: SweepTable) -> bool:
    return any(cell.value is not None for line in table.lines for cell in line.cells)


def _machines(report: Report) -> list[_Machine]:
    """Describe each runner. Its shards may differ in hardware, so a target can come twice."""
    runners: dict[str, list[tuple[str, Fingerprint]]] = defaultdict(list)
    for head in {id(one.source): one.source.head for one in report.rows}.values():
        for target in head.fingerprints.items():
            if target not in runners[head.runner]:
                runners[head.runner].append(target)
    machines = []
    for runner, targets in runners.items():
        shared = {
            name: value
            for name, value in targets[0][1].items()
            if len(targets) > 1 and all(other.get(name) == value for _, other in targets)
        }
        own = [
            (target, {name: value for name, value in fingerprint.items() if name not in shared})
            for target, fingerprint in targets
        ]
        machines.append(_Machine(runner, shared, own))
    return machines
