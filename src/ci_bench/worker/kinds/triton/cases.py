"""Turning reports into cases: one for each point of each line."""

import contextlib
import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ci_bench.worker.kinds.triton.interception import Report
from ci_bench.worker.parameters import (
    MAX_CASES,
    Choice,
    Sweep,
    case_id,
    label_of,
    overridden,
    without_root,
)

Point = dict[str, Choice]
"""The label and the value of each argument of one call."""
_LONGEST_LABEL = 200


@dataclass(frozen=True)
class Case:
    report: Report
    name: str
    unit: str
    """The label of the plot's y-axis."""
    labels: dict[str, Any]
    """Those of the arguments that tell this case from the others."""
    other_labels: dict[str, Any]
    arguments: dict[str, Any]
    swept: bool
    sweep_error: str | None


class _Plot:
    def __init__(self, report: Report, plot: Any) -> None:
        self.report, self.unit = report, str(plot.ylabel or "")
        self.name = str(plot.plot_name or getattr(report.function, "__name__", "benchmark"))
        self.axes = [*plot.x_names, plot.line_arg]
        given = {**plot.args, **report.keywords}
        self.fixed = {name: _choice(name, one, type(one).__name__) for name, one in given.items()}
        xs = list(itertools.islice(plot.x_vals, MAX_CASES + 1))
        self.tied = [] if any(isinstance(x, list | tuple) for x in xs) else list(plot.x_names)
        """The names that share each x value, as the sides of a square do."""
        titles = itertools.chain(plot.line_names, itertools.count(len(plot.line_names)))
        lines = [
            {plot.line_arg: _choice(plot.line_arg, value, title)}
            for value, title in zip(plot.line_vals, titles, strict=False)
        ]
        if len(xs) * len(lines) > MAX_CASES:
            raise ValueError(f"{self.name} has over {MAX_CASES} cases, which is the limit")
        self.points = [
            self.fixed | self._x_point(plot.x_names, x, number) | line
            for number, x in enumerate(xs)
            for line in lines
        ]

    def _x_point(self, names: Sequence[str], x: Any, number: int) -> Point:
        values = x if isinstance(x, list | tuple) else [x] * len(names)
        if len(values) != len(names):
            raise ValueError(f"{self.name} has {len(names)} x_names, but the x value {x!r:.80}")
        return {k: _choice(k, one, f"{k}{number}") for k, one in zip(names, values, strict=True)}

    def swept(self, sweep: Sweep) -> list[Point]:
        """Keep the points that have the values of `--param`, and make those that none has."""
        points = self.points
        for name in [name for name in sweep if points and name in points[0]]:
            axis = list({json.dumps(one[name][0]): one[name] for one in self.points}.values())
            together = [k for k in self.tied if k not in sweep] if name in self.tied else []
            points = [
                point
                for choice in overridden(name, axis, sweep[name], named=False)
                for point in [one for one in points if one[name][0] == choice[0]]
                or [one | dict.fromkeys([name, *together], choice) for one in points]
            ]
            points = list({_spelled(point): point for point in points}.values())
        return points


def cases_of(reports: Sequence[Report], root: Path, file: str, sweep: Sweep) -> dict[str, Case]:
    namesakes: dict[str, list[_Plot]] = defaultdict(list)
    for plot in (_Plot(report, one) for report in reports for one in report.plots):
        namesakes[plot.name].append(plot)
    cases, seen = {}, Counter[str]()
    for plots in namesakes.values():
        for case in (case for plot in plots for case in _cases(plot, plots, root, sweep)):
            plain = case_id(file, case.name, case.labels)
            seen[plain] += 1
            cases[plain if seen[plain] == 1 else f"{plain} #{seen[plain]}"] = case
    return cases


def _cases(plot: _Plot, namesakes: list[_Plot], root: Path, sweep: Sweep) -> Iterator[Case]:
    points, sweep_error = plot.points, None
    try:
        points = plot.swept(sweep)
    except ValueError as error:
        sweep_error = f"--param for {plot.name}: {error}"
    # Plots often share a name, and differ only in some of their fixed arguments.
    telling = {
        name
        for name, (label, _) in plot.fixed.items()
        if name in sweep or any(name not in p.fixed or p.fixed[name][0] != label for p in namesakes)
    }
    usual = set(map(_spelled, plot.points)) if telling.isdisjoint(sweep) else set()
    for point in points:
        others = without_root({name: label for name, (label, _) in point.items()}, root)
        labels = {name: others.pop(name) for name in dict.fromkeys([*plot.axes, *sorted(telling)])}
        arguments = {name: value for name, (_, value) in point.items()}
        swept = _spelled(point) not in usual
        yield Case(plot.report, plot.name, plot.unit, labels, others, arguments, swept, sweep_error)


def _choice(name: str, value: Any, fallback: object) -> Choice:
    """Label a value. An array's numbers may be random, and an object's text holds its address."""
    with contextlib.suppress(ValueError):
        if isinstance(value, type) or not getattr(value, "shape", None):
            label = label_of(name, value)
            if len(json.dumps(label)) <= _LONGEST_LABEL:
                return label, value
    return str(fallback), value


def _spelled(point: Point) -> str:
    return json.dumps({name: label for name, (label, _) in point.items()}, sort_keys=True)
