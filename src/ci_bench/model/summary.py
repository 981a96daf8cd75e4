"""What is kept of earlier runs: their summaries, and the baseline that those give for head."""

from dataclasses import dataclass, field
from typing import Literal

from ci_bench.model.measures import IMPORT, WALL_TIME, Measure
from ci_bench.model.record import Caveat
from ci_bench.model.run import (
    CommitPrefix,
    Fingerprint,
    Measurement,
    MetricSpec,
    Run,
    RunHeader,
    Series,
    SeriesKey,
    finite_median,
)
from ci_bench.worker.devices.device import LATER_FIELDS


class SeriesSummary(Series):
    seconds: list[float] = []
    """Each worker's median time for one call."""
    values: dict[str, list[float]] = {}
    """Each worker's median, by metric."""
    import_seconds: list[float] = []
    """Each worker's import, where another case spoke for the file. Next time this one may."""

    def has(self, measure: Measure) -> bool:
        return super().has(measure) or bool(measure == IMPORT and self.import_seconds)

    def process_medians(self, measure: Measure = WALL_TIME) -> list[float]:
        if measure == IMPORT and self.import_seconds:
            return self.import_seconds
        return self.seconds if measure.kind == "wall-time" else self.values.get(measure.name, [])

    def median(self, measure: Measure = WALL_TIME) -> float | None:
        return finite_median(self.process_medians(measure))


class Summary(RunHeader):
    format: Literal["ci-bench/summary"] = "ci-bench/summary"
    version: Literal[1] = 1
    commit: CommitPrefix | None = None
    imported: bool = False
    """Set for another tool's run. Git may not know its commit, so `time` orders it."""
    series: list[SeriesSummary]


def summarise(run: Run) -> Summary:
    header = {name: getattr(run, name) for name in RunHeader.model_fields}
    return Summary(**header, series=[_summarise_series(one) for one in run.measurements])


def _summarise_series(measured: Measurement) -> SeriesSummary:
    def medians(measure: Measure) -> list[float]:
        return [] if measured.why_distrusted(measure) else measured.process_medians(measure)

    wall_time, *others = measured.measures
    return SeriesSummary(
        case=measured.case,
        backend=measured.backend,
        metrics=[MetricSpec.of(measure) for measure in others],
        error=measured.error and measured.error.model_copy(update={"details": ""}),
        skipped=measured.skipped,
        seconds=medians(wall_time),
        values={measure.name: medians(measure) for measure in others},
        import_seconds=[] if IMPORT in others else medians(IMPORT),
    )


@dataclass(frozen=True)
class Observation:
    """One series in one earlier run."""

    series: SeriesSummary
    commit: str | None
    distance: int = 0
    """First-parent commits before base."""
    fingerprint_change: str | None = None
    """How the fingerprint changed from that run to head, if it did."""

    @property
    def speaks_for_base(self) -> bool:
        """It is of base itself, on a runner like head's.

        Otherwise an error may have come or gone with a later commit, or with another driver.
        """
        return self.distance == 0 and self.fingerprint_change is None


@dataclass(frozen=True)
class Baseline:
    commit: str | None = None
    """The nearest commit that has a run."""
    distance: int = 0
    """First-parent commits from base back to `commit`."""
    absence: str | None = None
    """Why there is no run at all."""
    series: list[Series] = field(default_factory=list)
    """What `commit` had, whatever its fingerprint.

    A run may be partial, so a case of head that `commit` lacks comes from an earlier commit.
    """
    latest: dict[SeriesKey, list[Observation]] = field(default_factory=dict)
    """By head's key: the runs of the nearest commit with the case, or with its file's stand-in."""
    history: dict[SeriesKey, list[Observation]] = field(default_factory=dict)
    """By head's key: the runs with head's fingerprint and source, nearest and newest first."""
    caveats: list[Caveat] = field(default_factory=list)


def fingerprint_change(before: Fingerprint, after: Fingerprint) -> str | None:
    changes = [
        f"{name} from {before.get(name, 'none')} to {after.get(name, 'none')}"
        for name in sorted(before | after)
        if before.get(name) != after.get(name)
        if name not in LATER_FIELDS or (name in before and name in after)
    ]
    return ", ".join(changes) or None


def describe_commit(commit: str | None, distance: int) -> str:
    if distance == 0 or commit is None:
        return "base"
    return f"{commit[:7]} ({distance} commit{'s' if distance > 1 else ''} before base)"
