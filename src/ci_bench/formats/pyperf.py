"""Reads the JSON of pyperf's and pyperformance's `--output`."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from ci_bench.formats.foreign_run import (
    ForeignBenchmark,
    ForeignRun,
    ForeignSamples,
    OptionalTime,
    ReadContext,
    fingerprint_of,
)
from ci_bench.formats.text import Items, PlainName, Refusal, has_benchmarks, validated
from ci_bench.formats.units import NO_DIRECTION


class _Metadata(BaseModel):
    """Metadata of a file, a benchmark or a run. pyperf writes a shared value only at the top."""

    name: PlainName | None = None
    unit: str = "second"
    loops: int = 1
    inner_loops: int = 1
    date: OptionalTime = None
    commit_id: str | None = None
    cpu_model_name: str = ""
    cpu_count: int | None = None
    python_implementation: str = ""
    python_version: str = ""

    def overridden_by(self, inner: "_Metadata") -> "_Metadata":
        return self.model_copy(update=inner.model_dump(exclude_unset=True))


class _PyperfRun(BaseModel):
    """One process. Its values exclude warm-ups, and a process that only calibrates has none."""

    metadata: _Metadata = _Metadata()
    values: Items[float | None] = Field([], validation_alias=AliasChoices("values", "samples"))


class _PyperfBenchmark(BaseModel):
    metadata: _Metadata = Field(
        _Metadata(), validation_alias=AliasChoices("metadata", "common_metadata")
    )
    runs: Items[_PyperfRun]


class _PyperfFile(BaseModel):
    metadata: _Metadata | None = None
    benchmarks: Items[_PyperfBenchmark]


def recognises(document: Any) -> bool:
    return has_benchmarks(document, each_with="runs")


def read(document: Any, context: ReadContext) -> ForeignRun:
    file = validated(_PyperfFile, document)
    benchmarks, metadata = [], file.metadata or _Metadata()
    for index, benchmark in enumerate(file.benchmarks):
        timed = [process for process in benchmark.runs if process.values]
        metadata = (file.metadata or _Metadata()).overridden_by(benchmark.metadata)
        metadata = metadata.overridden_by(timed[0].metadata) if timed else metadata
        if metadata.name is None:
            raise Refusal(f"at 'benchmarks.{index}', the metadata has no name")
        unit = context.directions.unit(metadata.unit, metadata.name)
        skipped = None if unit else NO_DIRECTION
        benchmarks.append(
            ForeignBenchmark(
                metadata.name,
                [ForeignSamples(unit, [process.values for process in timed])] if unit else [],
                calls=metadata.loops * metadata.inner_loops,
                skipped=skipped if timed else "pyperf only calibrated it",
            )
        )
    # Drop the revision: when Python itself is benchmarked, it differs in every commit.
    version = metadata.python_version.partition(" revision")[0]
    return ForeignRun(
        "pyperf",
        benchmarks,
        commit=metadata.commit_id,
        time=metadata.date,
        fingerprint=fingerprint_of(
            {
                "cpu": metadata.cpu_model_name,
                "cores": metadata.cpu_count,
                "python": f"{metadata.python_implementation} {version}".strip(),
            }
        ),
    )
