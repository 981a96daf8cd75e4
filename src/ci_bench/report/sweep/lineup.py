"""Which rows are the same case, on different backends and runners."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import JsonValue

from ci_bench.model.comparison import MetricVerdict
from ci_bench.report.merge import SourcedRow
from ci_bench.report.sweep.throughput import metrics_with_throughput
from ci_bench.worker.backends import BACKENDS

COMPILED = "_compile"
"""What a compiled backend adds to the name of its plain one."""

_READS_AS_JSON = re.compile(r'|true|false|null|-?[0-9][0-9.e+-]*|["\[{].*', re.DOTALL)


class Place(NamedTuple):
    runner: str
    backend: str


class Result(NamedTuple):
    sourced: SourcedRow
    metrics: list[MetricVerdict]
    """With throughput."""


@dataclass(frozen=True)
class LinedCase:
    operation: str
    """The benchmark's name; with its file, where one backend has that name in several."""
    params: dict[str, str]
    """As text, without those in `Lineup.constants`."""
    results: dict[Place, Result]


@dataclass(frozen=True)
class Lineup:
    places: list[Place]
    cases: list[LinedCase]
    """Those of one operation are together."""
    constants: dict[str, str]
    """The parameters that have one value in every case."""


def line_up(rows: Sequence[SourcedRow]) -> Lineup:
    """Broken files and backends are left to the list of errors."""
    cases = [one for one in rows if _is_a_case(one)]
    working = {_place(one) for one in cases if not one.row.unavailable}
    cases = [one for one in cases if _place(one) in working]
    if any(one.source.head.shard for one in cases):
        # Shards deal the cases out, which loses the order in which they were declared.
        cases.sort(key=lambda one: _with_numbers_in_order(one.row.case.title))
    operations: dict[str, dict[str, LinedCase]] = defaultdict(dict)
    named = zip(cases, _identities(cases), metrics_with_throughput(cases), strict=True)
    for one, (operation, params), metrics in named:
        spelled = {name: _spelled(value) for name, value in params.items()}
        lined = operations[operation].setdefault(_key(params), LinedCase(operation, spelled, {}))
        lined.results[_place(one)] = Result(one, metrics)
    lined_cases = [case for group in operations.values() for case in group.values()]
    constants = _constants(lined_cases)
    for case in lined_cases:
        for name in constants:
            del case.params[name]
    return Lineup(sorted(working, key=_position), lined_cases, constants)


def params_text(params: dict[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in params.items())


def _is_a_case(one: SourcedRow) -> bool:
    stands_in = one.row.case.is_stand_in and one.row.verdict in ("error", "skipped")
    return not stands_in and one.row.verdict != "removed"


def _place(one: SourcedRow) -> Place:
    return Place(one.runner, one.row.backend)


def _identities(rows: Sequence[SourcedRow]) -> list[tuple[str, dict[str, JsonValue]]]:
    """Each row's operation and parameters. No two cases of one backend get the same."""
    files: dict[tuple[str, str], set[str]] = defaultdict(set)
    ids: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for one in rows:
        case = one.row.case
        files[one.row.backend, case.benchmark].add(case.file)
        ids[case.file, case.benchmark, _key(case.params)].add(case.id)
    in_several_files = {benchmark for (_, benchmark), found in files.items() if len(found) > 1}
    identities = []
    for case in (one.row.case for one in rows):
        prefix = f"{case.file}::" if case.benchmark in in_several_files else ""
        # Another tool's results may tell cases apart by their ids alone.
        has_twin = len(ids[case.file, case.benchmark, _key(case.params)]) > 1
        identities.append((prefix + (case.title if has_twin else case.benchmark), case.params))
    return identities


def _key(params: dict[str, JsonValue]) -> str:
    return json.dumps(params, sort_keys=True)


def _spelled(value: JsonValue) -> str:
    if isinstance(value, str) and not _READS_AS_JSON.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _constants(cases: Sequence[LinedCase]) -> dict[str, str]:
    first = cases[0].params if len(cases) > 1 else {}
    return {
        name: value
        for name, value in first.items()
        if all(case.params.get(name) == value for case in cases)
    }


def _position(place: Place) -> tuple[str, int, str]:
    """A compiled backend follows its plain one."""
    known, plain = list(BACKENDS), place.backend.removesuffix(COMPILED)
    return place.runner, known.index(plain) if plain in known else len(known), place.backend


def _with_numbers_in_order(text: str) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), text)
