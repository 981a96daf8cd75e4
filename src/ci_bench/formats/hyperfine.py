"""Reads the JSON of hyperfine's `--export-json`."""

from typing import Any

from pydantic import BaseModel

from ci_bench.formats.foreign_run import ForeignBenchmark, ForeignRun, ForeignSamples, ReadContext
from ci_bench.formats.text import Items, PlainName, validated
from ci_bench.formats.units import ForeignUnit
from ci_bench.model.measures import Measure
from ci_bench.model.run import Failure

# A store's summaries hold a number for each process, and must stay small.
_MOST_PROCESSES = 200
_MEMORY = ForeignUnit(Measure(name="max RSS", unit="bytes", higher_is_better=False))
_SIGNALLED = range(129, 160)


class _HyperfineResult(BaseModel):
    command: PlainName
    mean: float | None
    median: float | None = None
    times: Items[float | None] | None = None
    memory_usage_byte: Items[float | None] | None = None
    exit_codes: Items[int | None] = []
    parameters: dict[str, Any] = {}


class _HyperfineFile(BaseModel):
    results: Items[_HyperfineResult]


def recognises(document: Any) -> bool:
    found = document.get("results") if isinstance(document, dict) else None
    return isinstance(found, list) and all(
        isinstance(item, dict) and ("command" in item or "times" in item) for item in found[:1]
    )


def read(document: Any, context: ReadContext) -> ForeignRun:
    commands = validated(_HyperfineFile, document).results
    benchmarks = list(map(_benchmark, commands))
    # hyperfine gives the peak of all its children so far, which is only the first command's own.
    if commands and any(memory := commands[0].memory_usage_byte or ()):
        benchmarks[0].measures.append(
            ForeignSamples(_MEMORY, [[max(peak or 0 for peak in memory)]])
        )
    return ForeignRun("hyperfine", benchmarks)


def _benchmark(result: _HyperfineResult) -> ForeignBenchmark:
    times = result.times or [result.mean if result.median is None else result.median]
    processes = [[time] for time in times] if len(times) <= _MOST_PROCESSES else [times]
    # The title lists the parameters, since the command omits those that only --prepare uses.
    params = ", ".join(f"{name}={value}" for name, value in result.parameters.items())
    return ForeignBenchmark(
        result.command,
        [ForeignSamples(ForeignUnit(), processes)],
        params=result.parameters,
        title=f"{result.command} [{params}]" if params else "",
        error=_failure(result.exit_codes),
    )


def _failure(codes: list[int | None]) -> Failure | None:
    """Report failed runs, which `--ignore-failure` records as if they were only fast."""
    failed = [code for code in codes if code != 0]
    if not failed:
        return None
    ending = "was ended by a signal" if failed[0] is None else f"exited with status {failed[0]}"
    return Failure(
        kind="crash" if failed[0] is None or failed[0] in _SIGNALLED else "exception",
        message=f"the command {ending}",
        details=f"{len(failed)} of {len(codes)} runs failed.",
    )
