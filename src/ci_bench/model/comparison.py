"""A comparison: both sides, the verdicts, and why a case got slower."""

import math
from typing import Literal

from pydantic import Field, model_validator

from ci_bench.model.measures import DEVICE_TIME, WALL_TIME, Measure
from ci_bench.model.record import Caveat, Record
from ci_bench.model.run import Case, CommitId, Failure, MetricSpec, OutputDifference, Run, SeriesKey

CauseKind = Literal["operator", "kernel", "primitive", "python"]


class Location(Record):
    file: str
    line: int
    changed: bool = False
    """The change edits this line."""


class Cause(Record):
    """An operator, kernel, primitive or function that takes longer in head."""

    name: str
    kind: CauseKind
    base_calls: float | None = None
    head_calls: float | None = None
    """The counts are for one call of the benchmark, and None where they could not be made."""
    base_seconds: float
    head_seconds: float
    """The times are under the profiler, and leave out what it calls."""
    share: float
    """Its share of the time that head added."""
    detail: str = ""
    """Such as the operator that led to it, or its new dtype."""
    location: Location | None = None


class Explanation(Record):
    summary: str
    """One sentence. Names stand between backticks."""
    causes: list[Cause] = []
    """Largest first. Empty where the profiles do not account for the slowdown."""
    location: Location | None = None
    """The line that the summary names."""
    diagnosis: str | None = None
    """One of the usual causes, where it was seen."""
    traces: list[str] = []
    """The names of base's and head's files in the `traces` folder."""


Verdict = Literal[
    "slower", "faster", "same", "unclear", "new", "removed", "error", "fixed", "skipped", "measured"
]
Method = Literal["paired", "stored"]

UNJUDGED = "unjudged"
"""The kind of a caveat about something that went unjudged, and has no row to say so."""


class MeasureVerdict(Record):
    """The verdict on one measure. For a metric, `slower` means worse and `faster` better."""

    verdict: Verdict
    value: float | None = None
    base_value: float | None = None
    ratio: float | None = None
    """Head over base."""
    interval: tuple[float, float] | None = None
    """The 95% confidence interval of the ratio."""
    reason: str | None = None
    """Why it is `unclear` or `skipped`, or what else the verdict needs said."""
    advisory: bool = False
    """It is shown, but the `clock` setting lets it neither fail a check nor withhold the tick."""

    @property
    def cost(self) -> float:
        return 1.0 if self.ratio is None or math.isnan(self.ratio) else self.cost_of(self.ratio)

    def cost_of(self, ratio: float) -> float:
        """Turn a ratio so that above 1 is worse, whichever way the measure points."""
        return ratio


class MetricVerdict(MetricSpec, MeasureVerdict):
    """The verdict on a measure other than wall time."""

    def cost_of(self, ratio: float) -> float:
        if not self.higher_is_better:
            return ratio
        return 1 / ratio if ratio > 0 else math.inf


class StoredBaseline(Record):
    """What the store knows of a case."""

    commit: CommitId | None
    """The commit of the newest run that was used."""
    runs: int
    seconds: float | None
    noise: float | None = None
    """Relative spread from run to run."""
    recent: list[float] = []
    """The times of the newest runs, oldest first."""


class Row(MeasureVerdict):
    """One case on one backend. The inherited fields are the verdict on its wall time."""

    case: Case
    backend: str
    method: Method | None = None
    threshold: float | None = None
    pairs: int = 0
    baseline: StoredBaseline | None = None
    metrics: list[MetricVerdict] = []
    error: Failure | None = None
    error_location: Location | None = None
    """The innermost line of a new error's traceback that the change edits."""
    known: bool = False
    """Base has the case and fails with the same kind of error. In a lone run, it is expected."""
    output_change: OutputDifference | None = None
    """It returns other values than base, which fails nothing."""
    explanation: Explanation | None = None
    timed: bool = True
    """False for a case that has only metrics. Its verdict is then the gravest of theirs."""
    reached: bool | None = None
    """Whether the change can affect the case. None where nothing was compared, or it is unknown."""
    missed: bool | None = None
    """For a new, skipped or removed case: whether base has work here that got no verdict."""
    interrupted: bool = Field(default=False, exclude=True)
    """A signal ended the run before the case was measured. Files hold this in head's run."""

    @property
    def measure(self) -> Measure:
        return WALL_TIME

    @property
    def key(self) -> SeriesKey:
        return self.case.id, self.backend

    @property
    def verdicts(self) -> list["RowVerdict"]:
        """One for each measure, with wall time first where the case has it."""
        return [self, *self.metrics] if self.timed else [*self.metrics]

    @property
    def deciding(self) -> list["RowVerdict"]:
        """The verdicts that can fail a check."""
        return [result for result in self.verdicts if not result.advisory]

    @property
    def device_time(self) -> MetricVerdict | None:
        named = (one for one in self.metrics if one.name == DEVICE_TIME.name)
        return next((one for one in named if one.measure == DEVICE_TIME), None)

    @property
    def deciding_verdict(self) -> Verdict:
        """The verdict by which the case is counted: that of its wall time, if that can fail."""
        on_device = self.device_time if self.advisory else None
        return (on_device or self).verdict

    @property
    def regressed(self) -> bool:
        return any(result.verdict == "slower" for result in self.deciding)

    @property
    def was_compared(self) -> bool:
        """Whether it has a verdict against base, or at least an estimate."""
        return (
            self.known
            or self.newly_broken
            or any(
                result.ratio is not None or result.verdict in ("slower", "faster", "same", "fixed")
                for result in self.verdicts
            )
        )

    @property
    def unavailable(self) -> bool:
        return self.error is not None and self.error.kind == "unavailable"

    @property
    def newly_broken(self) -> bool:
        return self.error is not None and not self.known and not self.unavailable


RowVerdict = Row | MetricVerdict
"""A verdict that knows its `measure`."""


class EditedFunction(Record):
    file: str
    function: str
    """Its dotted name within the file, such as `Model.forward`."""


class Comparison(Record):
    format: Literal["ci-bench/comparison"] = "ci-bench/comparison"
    version: Literal[1] = 1
    method: Method | None
    """None for a lone run, where nothing was compared."""
    head: Run
    base: Run | None = None
    """None where base came from a store."""
    base_commit: CommitId | None = None
    rows: list[Row]
    caveats: list[Caveat] = []
    """They include the caveats of head's run."""
    not_benchmarked: list[EditedFunction] | None = None
    """The edited functions of the project that no case here ran. None where that is unknown."""
    command: list[str] = []
    """The command that repeats the check, less `--backend` and `-k`. Empty if none can."""

    @model_validator(mode="after")
    def _mark_interrupted_rows(self) -> "Comparison":
        unreached = {
            one.key for one in self.head.measurements if one.interrupted and not one.processes
        }
        for index, row in enumerate(self.rows if unreached else ()):
            if row.key in unreached and row.verdict == "unclear":
                self.rows[index] = row.model_copy(update={"interrupted": True})
        return self


def head_of(result: Run | Comparison) -> Run:
    return result if isinstance(result, Run) else result.head
