"""A summary: a run without its raw samples, small enough to read by the hundred."""

from typing import Literal

from ci_bench.model.measures import footprint_specs, readings
from ci_bench.model.record import CommitPrefix
from ci_bench.model.run import Measurement, Run, RunHeader, Series, finite_median


class SeriesSummary(Series):
    seconds: list[float] = []
    """Each worker's median time for one call."""
    values: dict[str, list[float]] = {}
    """Each worker's median, by metric."""

    def process_medians(self, metric: str | None = None) -> list[float]:
        return self.seconds if metric is None else self.values.get(metric, [])

    def median(self, metric: str | None = None) -> float | None:
        return finite_median(self.process_medians(metric))


class Summary(RunHeader):
    format: Literal["ci-bench/summary"] = "ci-bench/summary"
    version: Literal[1] = 1
    commit: CommitPrefix | None = None
    imported: bool = False
    """From another tool. Its commit may be abbreviated, or unknown here, so `time` orders it."""
    series: list[SeriesSummary]


def summarise(run: Run) -> Summary:
    header = {name: getattr(run, name) for name in RunHeader.model_fields}
    return Summary(**header, series=[_summarise_series(one) for one in run.measurements])


def _summarise_series(measured: Measurement) -> SeriesSummary:
    footprint = footprint_specs(measured)
    return SeriesSummary(
        case=measured.case,
        backend=measured.backend,
        metrics=measured.metrics + footprint,
        error=measured.error and measured.error.model_copy(update={"details": ""}),
        skipped=measured.skipped,
        seconds=measured.process_medians(),
        values={spec.name: measured.process_medians(spec.name) for spec in measured.metrics}
        | {spec.name: readings(measured, spec) for spec in footprint},
    )
