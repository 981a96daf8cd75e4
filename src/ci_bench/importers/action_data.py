"""github-action-benchmark's `data.js`, and the plain JSON of its `external-data-json-path`."""

import functools
import re
from typing import Any

from pydantic import AwareDatetime, BaseModel

from ci_bench.importers.action_custom import TOOL, Bench, benchmarks_of
from ci_bench.importers.foreign_history import ForeignHistory, Row, Value
from ci_bench.importers.foreign_run import ForeignRun, Hints
from ci_bench.importers.text import (
    MAX_CASES,
    MAX_ROWS,
    MAX_VALUES,
    TOO_LARGE,
    TOO_MANY_CASES,
    Items,
    Name,
    Refusal,
    checked,
    quoted,
    unusable_warnings,
)
from ci_bench.importers.units import Unit, is_ambiguous, known_unit, own_unit
from ci_bench.model.record import name_some
from ci_bench.model.run import CommitPrefix

# With these tools the user has said which way is better.
_CHOSEN_HIGHER = {"customBiggerIsBetter": True, "customSmallerIsBetter": False}
_TOOLS_WITH_HIGHER_BETTER = {"benchmarkjs", "pytest"}


class _Commit(BaseModel):
    id: CommitPrefix


class _Entry(BaseModel):
    commit: _Commit
    date: AwareDatetime
    tool: str
    benches: Items[Bench]


class _Data(BaseModel):
    entries: dict[Name, Items[_Entry]]


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "entries" in document


def read(document: Any, hints: Hints) -> ForeignRun:
    """The newest entry, with those of other suites at its commit."""
    suites = {name: found for name, found in _parse(document).entries.items() if found}
    if hints.suite is not None:
        if hints.suite not in suites:
            listed = ", ".join(map(quoted, suites))
            raise Refusal(f"it has no suite {quoted(hints.suite)}, only {listed:.1000}")
        suites = {hints.suite: suites[hints.suite]}
    if not suites:
        return ForeignRun(TOOL, [])
    newest = _newest([entry for entries in suites.values() for entry in entries])
    run = ForeignRun(TOOL, [], commit=newest.commit.id, time=newest.date)
    absent = []
    for suite, entries in suites.items():
        if at_commit := [entry for entry in entries if entry.commit == newest.commit]:
            _add_entry(run, suite, _newest(at_commit), hints)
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


def _parse(document: Any) -> _Data:
    data = checked(_Data, document)
    sizes = [len(entry.benches) for suite in data.entries.values() for entry in suite]
    if len(sizes) > MAX_ROWS or sum(sizes) > MAX_VALUES:
        raise Refusal(TOO_LARGE)
    return data


def _newest(entries: list[_Entry]) -> _Entry:
    return max(reversed(entries), key=lambda entry: entry.date)


def _add_entry(run: ForeignRun, suite: str, entry: _Entry, hints: Hints) -> None:
    def unit_of(bench: Bench) -> Unit | None:
        text = _first_unit(bench.unit, entry.tool)
        stated = _unit(bench.unit, entry.tool).higher_is_better
        guessed = is_ambiguous(text) and entry.tool not in _CHOSEN_HIGHER
        return hints.directions.unit(text, bench.name, None if guessed else stated)

    if len(run.benchmarks) + len(entry.benches) > MAX_CASES:
        raise Refusal(TOO_MANY_CASES)
    benchmarks, warnings = benchmarks_of(entry.benches, unit_of, file=suite)
    run.benchmarks += benchmarks
    run.warnings += warnings


def _row(entry: _Entry, unusable: list[str]) -> Row:
    commit = entry.commit.id
    values = []
    for bench in entry.benches:
        unit = _unit(bench.unit, entry.tool)
        converted = None if bench.value is None else unit.convert(bench.value)
        if converted is None:
            unusable.append(f"{bench.value} for {quoted(bench.name)} at {commit:.7}")
        else:
            values.append(Value(bench.name, unit, converted))
    return Row(commit, entry.date, values)


@functools.lru_cache
def _unit(written: str, tool: str) -> Unit:
    text = _first_unit(written, tool)
    known, chosen = known_unit(text), _CHOSEN_HIGHER.get(tool)
    # The unit knows better than the tool: JMH gives both times and rates.
    if known and chosen in (None, known.higher_is_better):
        return known
    higher = tool in _TOOLS_WITH_HIGHER_BETTER if chosen is None else chosen
    return own_unit(text, higher_is_better=higher)


def _first_unit(written: str, tool: str) -> str:
    # For Go the rest of the line follows the unit, as in "ns/op\t  16 B/op".
    return re.split(r"\s(?=\d)", written.strip())[0].strip() if tool == "go" else written
