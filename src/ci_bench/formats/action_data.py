"""Reads github-action-benchmark's `data.js`, and the JSON of its `external-data-json-path`."""

import functools
import re
from typing import Any

from pydantic import AwareDatetime, BaseModel

from ci_bench.formats.action_custom import TOOL, ActionResult, benchmarks_of
from ci_bench.formats.foreign_history import ForeignHistory, HistoryRow, HistoryValue
from ci_bench.formats.foreign_run import ForeignRun, ReadContext
from ci_bench.formats.text import (
    MAX_CASES,
    MAX_ROWS,
    MAX_VALUES,
    TOO_LARGE,
    TOO_MANY_CASES,
    Items,
    PlainName,
    Refusal,
    quoted,
    unusable_warnings,
    validated,
)
from ci_bench.formats.units import ForeignUnit, is_ambiguous, known_unit, metric_unit
from ci_bench.model.record import name_some
from ci_bench.model.run import CommitPrefix

# With these tools the user has said which way is better.
_CHOSEN_HIGHER = {"customBiggerIsBetter": True, "customSmallerIsBetter": False}
_TOOLS_WITH_HIGHER_BETTER = {"benchmarkjs", "pytest"}


class _ActionCommit(BaseModel):
    id: CommitPrefix


class _ActionRun(BaseModel):
    commit: _ActionCommit
    date: AwareDatetime
    tool: str
    benches: Items[ActionResult]


class _ActionFile(BaseModel):
    entries: dict[PlainName, Items[_ActionRun]]


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "entries" in document


def read(document: Any, context: ReadContext) -> ForeignRun:
    """Return the newest entry as a run, together with other suites' entries at its commit."""
    suites = {name: runs for name, runs in _parse(document).entries.items() if runs}
    if context.suite is not None:
        if context.suite not in suites:
            listed = ", ".join(map(quoted, suites))
            raise Refusal(f"it has no suite {quoted(context.suite)}, only {listed:.1000}")
        suites = {context.suite: suites[context.suite]}
    if not suites:
        return ForeignRun(TOOL, [])
    newest = _newest([entry for entries in suites.values() for entry in entries])
    run = ForeignRun(TOOL, [], commit=newest.commit.id, time=newest.date)
    absent = []
    for suite, entries in suites.items():
        if at_commit := [entry for entry in entries if entry.commit == newest.commit]:
            _add_entry(run, suite, _newest(at_commit), context)
        else:
            absent.append(quoted(suite))
    if absent:
        run.warnings.append(
            f"the newest entry is of {run.commit!s:.7}, which {name_some(absent)} did not measure; "
            "--suite NAME takes that suite's newest"
        )
    return run


def read_history(document: Any) -> ForeignHistory:
    history = ForeignHistory({})
    unusable: list[str] = []
    for suite, entries in _parse(document).entries.items():
        rows = [_row(entry, unusable) for entry in entries]
        history.suites[suite] = [row for row in rows if row.values]
    history.warnings += unusable_warnings(unusable)
    return history


def _parse(document: Any) -> _ActionFile:
    data = validated(_ActionFile, document)
    sizes = [len(entry.benches) for suite in data.entries.values() for entry in suite]
    if len(sizes) > MAX_ROWS or sum(sizes) > MAX_VALUES:
        raise Refusal(TOO_LARGE)
    return data


def _newest(entries: list[_ActionRun]) -> _ActionRun:
    return max(reversed(entries), key=lambda entry: entry.date)


def _add_entry(run: ForeignRun, suite: str, entry: _ActionRun, context: ReadContext) -> None:
    def unit_of(bench: ActionResult) -> ForeignUnit | None:
        text = _first_unit(bench.unit, entry.tool)
        stated = _unit(bench.unit, entry.tool).higher_is_better
        guessed = is_ambiguous(text) and entry.tool not in _CHOSEN_HIGHER
        return context.directions.unit(text, bench.name, None if guessed else stated)

    if len(run.benchmarks) + len(entry.benches) > MAX_CASES:
        raise Refusal(TOO_MANY_CASES)
    benchmarks, warnings = benchmarks_of(entry.benches, unit_of, file=suite)
    run.benchmarks += benchmarks
    run.warnings += warnings


def _row(entry: _ActionRun, unusable: list[str]) -> HistoryRow:
    commit = entry.commit.id
    values = []
    for bench in entry.benches:
        unit = _unit(bench.unit, entry.tool)
        converted = None if bench.value is None else unit.convert(bench.value)
        if converted is None:
            unusable.append(f"{bench.value} for {quoted(bench.name)} at {commit:.7}")
        else:
            values.append(HistoryValue(bench.name, unit, converted))
    return HistoryRow(commit, entry.date, values)


@functools.lru_cache
def _unit(written: str, tool: str) -> ForeignUnit:
    text = _first_unit(written, tool)
    known, chosen = known_unit(text), _CHOSEN_HIGHER.get(tool)
    # A known unit beats the tool's usual direction: JMH gives both times and rates.
    if known and chosen in (None, known.higher_is_better):
        return known
    higher = tool in _TOOLS_WITH_HIGHER_BETTER if chosen is None else chosen
    return metric_unit(text, higher_is_better=higher)


def _first_unit(written: str, tool: str) -> str:
    # For Go the rest of the line follows the unit, as in "ns/op\t  16 B/op".
    return re.split(r"\s(?=\d)", written.strip())[0].strip() if tool == "go" else written
