"""`report --format html`: one page that needs no network. Its tables also work without scripts."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timezone

from ci_bench import __version__
from ci_bench.model.run import Fingerprint
from ci_bench.report.entries import Labels, measure_entry
from ci_bench.report.lineup import line_up
from ci_bench.report.sweep import SweepTable, tabulate
from ci_bench.report.view import Report
from ci_bench.report.web import html_environment, plotly_source, script_json
from ci_bench.report.wording import one_line, short_commit

_CHANGES_CHARTED = 25


@dataclass(frozen=True)
class _Machine:
    runner: str
    shared: Fingerprint
    """What is the same for all of its backends."""
    targets: list[tuple[str, Fingerprint]]
    """What is each target's own."""


def render_html(report: Report) -> str:
    sweep = tabulate(report, line_up(report.rows))
    measures = [_measure(table) for table in sweep.tables if _has_numbers(table)]
    changes = _largest_changes(report)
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
            has_measures=bool(measures),
            has_changes=bool(changes),
            chart_data=script_json({"measures": measures, "changes": changes}),
            plotly=plotly_source() if measures or changes else "",
            version=__version__,
        )
    )


def _has_numbers(table: SweepTable) -> bool:
    return any(cell.value is not None for line in table.lines for cell in line.cells)


def _measure(table: SweepTable) -> dict[str, object]:
    places = [one_line(heading.text) for heading in table.headings if heading.kind == "place"]
    return {
        "title": one_line(table.title),
        "unit": one_line(table.unit),
        "isAverage": table.of_averages,
        "places": places,
        "lines": [
            {
                "operation": one_line(line.operation),
                "params": [list(map(one_line, param)) for param in line.params.items()],
                "values": [cell.value for cell in line.cells[: len(places)]],
                "texts": [one_line(cell.text) for cell in line.cells[: len(places)]],
            }
            for line in table.lines
        ],
    }


def _largest_changes(report: Report) -> list[dict[str, object]]:
    """Choose the changes of wall time to chart. A confirmed one goes before larger noise."""
    labels = Labels(report.rows, len({one.runner for one in report.rows}))
    judged = [
        one
        for one in report.rows
        if one.row.interval
        and all(0 < (end or 0) < 1e9 for end in (one.row.ratio, *one.row.interval))
    ]
    judged.sort(
        key=lambda one: (
            {"slower": 0, "faster": 1}.get(one.row.verdict, 2),
            -max(one.row.cost, 1 / one.row.cost),
        )
    )
    changes: list[dict[str, object]] = []
    for one in sorted(judged[:_CHANGES_CHARTED], key=lambda one: -one.row.cost):
        entry = measure_entry(one, one.row, labels)
        changes.append(
            {
                "label": one_line(f"{entry.name} on {entry.place}"),
                "verdict": entry.verdict,
                "ratio": one.row.ratio,
                "interval": one.row.interval,
                "text": f"{entry.verdict} {entry.change} (95%: {entry.interval})",
            }
        )
    return changes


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
