"""github-action-benchmark's `data.js`, and the plain JSON of its `external-data-json-path`."""

import functools
import re
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, StringConstraints, ValidationError

from ci_bench.importers.rows import (
    MAX_ROWS,
    MAX_VALUES,
    TOO_LARGE,
    ForeignHistory,
    Refusal,
    Row,
    Value,
    plain_name,
    quoted,
    unusable_warnings,
)
from ci_bench.importers.units import Unit, known_unit, own_unit
from ci_bench.results.record import CommitPrefix

_OPENING = re.compile(r"\s*(window\.BENCHMARK_DATA\s*=\s*|(?=\{))")
# With these tools the user has said which way is better.
_CHOSEN_HIGHER = {"customBiggerIsBetter": True, "customSmallerIsBetter": False}
_TOOLS_WITH_HIGHER_BETTER = {"benchmarkjs", "pytest"}

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Bench(BaseModel):
    name: _Name
    value: float | None
    """JavaScript saves NaN as null."""
    unit: str


class _Commit(BaseModel):
    id: CommitPrefix


class _Entry(BaseModel):
    commit: _Commit
    date: AwareDatetime
    tool: str
    benches: list[_Bench]


class _Data(BaseModel):
    entries: dict[_Name, list[_Entry]]


def is_action_data(text: str) -> bool:
    return bool(_OPENING.match(text))


def read_action_data(text: str) -> ForeignHistory:
    data = _parse(text)
    sizes = [len(entry.benches) for suite in data.entries.values() for entry in suite]
    if len(sizes) > MAX_ROWS or sum(sizes) > MAX_VALUES:
        raise Refusal(TOO_LARGE)
    history = ForeignHistory({})
    unusable: list[str] = []
    for suite, entries in data.entries.items():
        rows = [_row(entry, unusable) for entry in entries]
        history.suites.setdefault(plain_name(suite), []).extend(row for row in rows if row.values)
    history.warnings += unusable_warnings(unusable)
    return history


def _parse(text: str) -> _Data:
    try:
        return _Data.model_validate_json(_OPENING.sub("", text, count=1).rstrip().removesuffix(";"))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
    if first["loc"] == ("entries",):
        raise Refusal("it is JSON, but has no `entries` as github-action-benchmark writes them")
    place = f"at {'.'.join(map(str, first['loc']))!r}, " if first["loc"] else ""
    raise Refusal(f"{place}{first['msg']}")


def _row(entry: _Entry, unusable: list[str]) -> Row:
    commit = entry.commit.id
    values = []
    for bench in entry.benches:
        unit = _unit(bench.unit, entry.tool)
        converted = None if bench.value is None else unit.convert(bench.value)
        if converted is None:
            unusable.append(f"{bench.value} for {quoted(bench.name)} at {commit:.7}")
        else:
            values.append(Value(plain_name(bench.name), unit, converted))
    return Row(commit, entry.date, values)


@functools.lru_cache
def _unit(written: str, tool: str) -> Unit:
    # For Go the rest of the line follows the unit, as in "ns/op\t  16 B/op".
    text = re.split(r"\s+(?=\d)", written.strip())[0] if tool == "go" else written
    known, chosen = known_unit(text), _CHOSEN_HIGHER.get(tool)
    # The unit knows better than the tool: JMH gives both times and rates.
    if known and chosen in (None, known.higher_is_better):
        return known
    higher = tool in _TOOLS_WITH_HIGHER_BETTER if chosen is None else chosen
    return own_unit(text, higher_is_better=higher)
