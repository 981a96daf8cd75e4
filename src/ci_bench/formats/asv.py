"""Reads one of airspeed velocity's result files, with the `benchmarks.json` that describes it."""

import math
from collections.abc import Iterator
from itertools import product, zip_longest
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from ci_bench.errors import UsageError
from ci_bench.formats.foreign_run import (
    ForeignBenchmark,
    ForeignRun,
    ForeignSamples,
    OptionalTime,
    ReadContext,
    fingerprint_of,
)
from ci_bench.formats.text import (
    MAX_CASES,
    TOO_MANY_CASES,
    Items,
    PlainName,
    Refusal,
    parse_json,
    quoted,
    read_text,
    validated,
)
from ci_bench.formats.units import NO_DIRECTION
from ci_bench.model.run import Failure
from ci_bench.worker.kinds.asv import names

# These facts about the machine change without changing the times, so the fingerprint omits them.
_INCIDENTAL = ("machine", "os", "ram")
_FAILED = Failure(kind="exception", message="it failed under asv, whose log says why")


def _as_list(value: Any) -> Any:
    return value if value is None or isinstance(value, list) else [value]


class _AsvResult(BaseModel):
    """Each list has an item for each set of parameters: null if it failed, NaN if skipped."""

    result: Annotated[Items[float | None] | None, BeforeValidator(_as_list)] = None
    params: Items[Items[str]] | None = None
    samples: Items[Items[float | None] | None] | None = None
    version: str | None = None
    started_at: OptionalTime = None


class _AsvFile(BaseModel):
    commit_hash: str
    params: dict[str, Any] = {}
    results: dict[PlainName, Any]
    result_columns: Items[str] = []
    # The first version of the format has these apart from the results.
    benchmark_version: dict[str, Any] = {}
    started_at: dict[str, Any] = {}

    def members(self, name: str) -> dict[str, Any]:
        result = self.results[name]
        if self.result_columns and isinstance(result, list):
            return dict(zip(self.result_columns, result, strict=False))
        apart = {
            "version": self.benchmark_version.get(name),
            "started_at": self.started_at.get(name),
        }
        return apart | (result if isinstance(result, dict) else {"result": result})


class _Description(BaseModel):
    unit: str | None = None
    param_names: Items[str] = []


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and (
        {"commit_hash", "results"} <= document.keys() or _companion(document) is not None
    )


def read(document: Any, context: ReadContext) -> ForeignRun:
    if "results" not in document and (companion := _companion(document)):
        raise Refusal(
            f"it is asv's {companion}, which holds no results; give a result file, such as "
            f"{_result_near(context.path)}"
        )
    file = validated(_AsvFile, document)
    results = validated(dict[str, _AsvResult], {name: file.members(name) for name in file.results})
    if sum(map(_case_count, results.values())) > MAX_CASES:
        raise Refusal(TOO_MANY_CASES)
    described, warnings = _descriptions(context.path)
    return ForeignRun(
        "asv",
        [
            benchmark
            for name, result in results.items()
            for benchmark in _benchmarks(name, result, described.get(name, _Description()), context)
        ],
        commit=file.commit_hash,
        time=max(
            (result.started_at for result in results.values() if result.started_at), default=None
        ),
        fingerprint=fingerprint_of(
            {name: fact for name, fact in file.params.items() if name not in _INCIDENTAL}
        ),
        warnings=warnings,
    )


def _case_count(result: _AsvResult) -> int:
    count = 1
    for values in result.params or ():
        count = min(count * len(values), MAX_CASES + 1)
    return count


def _benchmarks(
    name: str, result: _AsvResult, description: _Description, context: ReadContext
) -> Iterator[ForeignBenchmark]:
    grid, count = result.params or [], _case_count(result)
    values = [None] * count if result.result is None else result.result
    if len(values) != count:
        raise Refusal(
            f"{quoted(name)} has {len(values)} result(s) for {count} set(s) of parameters"
        )
    keys = description.param_names
    if len(set(keys)) != len(grid) or len(keys) != len(grid):
        keys = names.numbered_names(len(grid))
    usual_unit = names.UNITS.get(names.type_of(name), names.NO_UNIT)
    unit = context.directions.unit(description.unit or usual_unit, name)
    for choice, value, samples in zip_longest(
        product(*grid), values, (result.samples or [])[:count]
    ):
        shown = list(map(names.without_addresses, choice))
        skipped = "asv skipped it" if value is not None and math.isnan(value) else None
        if value is not None and unit is None:
            skipped = skipped or NO_DIRECTION
        yield ForeignBenchmark(
            name,
            [ForeignSamples(unit, [samples or [value]])] if unit else [],
            params=names.labels_of(keys, shown),
            title=names.title_of(name, shown),
            version=result.version or "",
            error=_FAILED if value is None else None,
            skipped=skipped,
        )


def _descriptions(path: Path) -> tuple[dict[str, _Description], list[str]]:
    """Read the `benchmarks.json` beside or above a result file. Also return warnings."""
    nearby = (folder / "benchmarks.json" for folder in path.absolute().parents[:2])
    for file in (near for near in nearby if near.is_file() and not near.samefile(path)):
        try:
            listed = validated(dict[str, Any], parse_json(read_text(file)))
            listed.pop("version", None)
            return validated(dict[str, _Description], listed), []
        except (Refusal, UsageError) as error:
            return {}, [f"{file.name} is not used for units and parameters' names: {error}"]
    return {}, []


def _companion(document: dict[str, Any]) -> str | None:
    """Return the name of the document, if it is one of asv's files that hold no results."""
    if {"machine", "version"} <= document.keys():
        return "machine.json"
    described = (item for item in document.values() if isinstance(item, dict))
    return "benchmarks.json" if any("param_names" in item for item in described) else None


def _result_near(path: Path) -> Path | str:
    pattern = "[0-9a-f]" * 8 + "-*.json"
    files = [*path.parent.glob(pattern), *path.parent.glob(f"*/{pattern}")]
    return min(files) if files else "results/MACHINE/COMMIT-ENVIRONMENT.json"
