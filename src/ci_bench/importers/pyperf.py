"""pyperf's and pyperformance's `--output`."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from ci_bench.importers.foreign_run import (
    Benchmark,
    ForeignRun,
    Hints,
    Measure,
    Time,
    fingerprint_of,
)
from ci_bench.importers.text import Items, Name, Refusal, checked, has_benchmarks
from ci_bench.importers.units import NO_DIRECTION


class _Metadata(BaseModel):
    """What all runs share is written once, for their benchmark or for the file."""

    name: Name | None = None
    unit: str = "second"
    loops: int = 1
    inner_loops: int = 1
    date: Time = None
    commit_id: str | None = None
    cpu_model_name: str = ""
    cpu_count: int | None = None
    python_implementation: str = ""
    python_version: str = ""

    def overridden_by(self, inner: "_Metadata") -> "_Metadata":
        return self.model_copy(update=inner.model_dump(exclude_unset=True))


class _Process(BaseModel):
    """Its warm-ups are apart from its values, and one that calibrates has no values."""

    metadata: _Metadata = _Metadata()
    values: Items[float | None] = Field([], validation_alias=AliasChoices("values", "samples"))


class _Benchmark(BaseModel):
    metadata: _Metadata = Field(
        _Metadata(), validation_alias=AliasChoices("metadata", "common_metadata")
    )
    runs: Items[_Process]


class _File(BaseModel):
    metadata: _Metadata | None = None
    benchmarks: Items[_Benchmark]


def recognises(document: Any) -> bool:
    return has_benchmarks(document, each_with="runs")


def read(document: Any, hints: Hints) -> ForeignRun:
    file = checked(_File, document)
    benchmarks, about = [], file.metadata or _Metadata()
    for index, one in enumerate(file.benchmarks):
        timed = [process for process in one.runs if process.values]
        about = (file.metadata or _Metadata()).overridden_by(one.metadata)
        about = about.overridden_by(timed[0].metadata) if timed else about
        if about.name is None:
            raise Refusal(f"at 'benchmarks.{index}', the metadata has no name")
        unit = hints.directions.unit(about.unit, about.name)
        skipped = None if unit else NO_DIRECTION
        benchmarks.append(
            Benchmark(
                about.name,
                [Measure(unit, [process.values for process in timed])] if unit else [],
                calls=about.loops * about.inner_loops,
                skipped=skipped if timed else "pyperf only calibrated it",
            )
        )
    # Without the revision, which is the commit under test where that is of Python itself.
    version = about.python_version.partition(" revision")[0]
    return ForeignRun(
        "pyperf",
        benchmarks,
        commit=about.commit_id,
        time=about.date,
        fingerprint=fingerprint_of(
            {
                "cpu": about.cpu_model_name,
                "cores": about.cpu_count,
                "python": f"{about.python_implementation} {version}".strip(),
            }
        ),
    )
