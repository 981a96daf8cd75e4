"""Reads the JSON of pytest-benchmark's `--benchmark-json` and `--benchmark-save`."""

from typing import Any

from pydantic import BaseModel

from ci_bench.formats.foreign_run import (
    ForeignBenchmark,
    ForeignRun,
    ForeignSamples,
    OptionalTime,
    ReadContext,
    fingerprint_of,
)
from ci_bench.formats.text import Items, PlainName, has_benchmarks, validated
from ci_bench.formats.units import ForeignUnit


class _TestStats(BaseModel):
    median: float | None
    iterations: int = 1
    data: list[Any] = []
    """The time of one call in each round, where the file was saved with it."""


class _Test(BaseModel):
    name: PlainName
    fullname: str = ""
    params: dict[str, Any] | None = None
    stats: _TestStats


class _CommitInfo(BaseModel):
    id: str | None = None
    dirty: bool = False


class _MachineInfo(BaseModel):
    machine: str = ""
    python_implementation: str = ""
    python_version: str = ""
    cpu: dict[str, Any] = {}


class _PytestFile(BaseModel):
    benchmarks: Items[_Test]
    machine_info: _MachineInfo = _MachineInfo()
    commit_info: _CommitInfo = _CommitInfo()
    datetime: OptionalTime = None


def recognises(document: Any) -> bool:
    return has_benchmarks(document, beside="machine_info", each_with="stats")


def read(document: Any, context: ReadContext) -> ForeignRun:
    file = validated(_PytestFile, document)
    machine = file.machine_info
    return ForeignRun(
        "pytest-benchmark",
        list(map(_benchmark, file.benchmarks)),
        commit=file.commit_info.id,
        dirty=file.commit_info.dirty,
        time=file.datetime,
        fingerprint=fingerprint_of(
            {
                "cpu": machine.cpu.get("brand_raw") or machine.cpu.get("brand") or machine.machine,
                "cores": machine.cpu.get("count"),
                "python": f"{machine.python_implementation} {machine.python_version}".strip(),
            }
        ),
    )


def _benchmark(test: _Test) -> ForeignBenchmark:
    stats = test.stats
    # People shorten these long lists, and leave a note in place of the rest.
    has_rounds = stats.data and all(
        type(time) in (float, int) and 0 <= time < 1e9 for time in stats.data
    )
    file, _, title = test.fullname.partition("::")
    return ForeignBenchmark(
        test.name,
        [ForeignSamples(ForeignUnit(), [stats.data if has_rounds else [stats.median]])],
        params=test.params or {},
        title=title,
        file=file if title else "",
        calls=stats.iterations,
    )
