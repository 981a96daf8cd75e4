"""A run: the raw samples, errors, caveats and fingerprints from one runner at one commit."""

import math
import statistics
import uuid
from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Annotated, Literal, NamedTuple

from pydantic import AwareDatetime, Field, JsonValue, StringConstraints, model_validator

from ci_bench.api import OutputRule
from ci_bench.model.measures import (
    DEVICE_TIME,
    FIRST_CALL,
    IMPORT,
    ONE_OFF_FACTOR,
    PAIRS_TO_CONFIRM,
    SMALLEST_ONE_OFF_WORK,
    WALL_TIME,
    Footprint,
    Measure,
    lap_time,
    measure_from_file,
    peak_memory,
)
from ci_bench.model.record import Caveat, Record
from ci_bench.worker.backends import NO_FRAMEWORK

CommitId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
# As another tool wrote it down.
CommitPrefix = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{4,64}$")]
# Stores use it in file names.
RunId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8,64}$")]


DifferenceKind = Literal["shape", "non-finite", "values"]


class OutputDifference(Record):
    kind: DifferenceKind
    message: str
    largest: float | None = None
    """The largest difference beyond the tolerance, where the values are numbers."""


class OutputCheck(Record):
    """A comparison of head's output with base's, or of base's with that of its first worker."""

    differences: list[OutputDifference] = []
    """At most one of each kind."""
    whole: bool = True
    """False where the output is past a limit, so that only a part was compared."""

    def of_kind(self, kind: DifferenceKind) -> OutputDifference | None:
        return next((one for one in self.differences if one.kind == kind), None)


ErrorKind = Literal[
    "exception", "oom", "unsupported", "crash", "timeout", "unavailable", "wrong-result"
]
Fingerprint = dict[str, str]
SeriesKey = tuple[str, str]
"""A case's id and a backend."""


NO_PLACE = "imported"
"""This stands for the file, framework or runner that another tool's results do not name."""


class Target(NamedTuple):
    """A backend with one framework. `cpu` serves two frameworks, so the backend is not enough."""

    backend: str
    framework: str

    def __str__(self) -> str:
        """Return the key of the target's fingerprint in a run."""
        return f"{self.backend}/{self.framework}"

    @classmethod
    def from_key(cls, key: str) -> "Target":
        backend, _, framework = key.partition("/")
        return cls(backend, framework)


class Case(Record):
    """A benchmark with one choice of parameters.

    A file that did not import is one stand-in case whose id is its path, and a broken backend
    with no cases is one whose `file` is empty.
    """

    id: str
    file: str
    line: int | None = None
    benchmark: str
    params: dict[str, JsonValue] = {}
    framework: str = "python"
    tags: list[str] = []
    threshold: float | None = None
    output: OutputRule = "flag"
    """What it means when head returns other values than base."""
    tolerance: float | None = None
    """How far those values may differ, in place of their dtype's tolerance."""
    cold: bool = False
    """Each of its samples is the one call of a fresh process, with empty compile caches."""
    source_hash: str = ""
    numbers_hash: str = ""
    """A hash of the numbers in the source. A rename leaves it alone; another size does not."""
    swept: bool = False
    """`--param` gave it a value that its grid lacks."""
    continues: str | None = None
    """The tool whose imported results of the same title are this case's past."""
    figure_unit: str | None = None
    """Set if the benchmark works a figure out from its time, such as one in GB/s."""

    @property
    def is_whole_file(self) -> bool:
        return self.id == self.file

    @property
    def is_imported(self) -> bool:
        return self.framework == NO_PLACE

    @property
    def is_named_by_output(self) -> bool:
        """Nothing declares it, so its absence may as well be a fault as a removal."""
        return self.framework == NO_FRAMEWORK

    @property
    def is_stand_in(self) -> bool:
        return self.is_whole_file or not self.file

    @property
    def title(self) -> str:
        """The id without its file."""
        return self.id.removeprefix(f"{self.file}::")


class Failure(Record):
    kind: ErrorKind
    message: str
    """The one line that matters."""
    details: str = ""
    """The traceback, or a dead worker's last output."""
    expected: bool = False
    """The framework is known to lack what this built-in case needs."""


class MetricSpec(Record):
    """How a file describes a measure other than wall time, which has fields of its own."""

    name: str
    unit: str
    higher_is_better: bool
    footprint: Footprint | None = None
    """Set for peak memory, the first call and the import."""
    lap: bool = False
    """Set for a phase of the call, which `rest` is too."""

    @staticmethod
    def of(measure: Measure) -> "MetricSpec":
        kind = FIRST_CALL.kind if measure.kind == "import" else measure.kind
        return MetricSpec(
            name=measure.name,
            unit=measure.unit,
            higher_is_better=measure.higher_is_better,
            footprint=kind if kind in ("memory", "first-call") else None,
            lap=measure.rule.is_phase,
        )

    @property
    def measure(self) -> Measure:
        if self.lap:
            return lap_time(self.name)
        return measure_from_file(self.name, self.unit, self.higher_is_better, self.footprint)


class ProcessSamples(Record):
    """What one worker measured of one case, in order."""

    calls: int
    """Calls in each sample."""
    seconds: list[float]
    """Time for one call, in each sample."""
    seconds_one_by_one: float | None = None
    """Time for one call where the device is waited for after each, if the backend takes it."""
    metrics: dict[str, list[float]] = {}
    first_call_seconds: float | None = None
    """Includes compiling."""
    first_call_import_seconds: float = 0.0
    """How much of the first call went on imports."""
    may_work_once: bool = False
    """The first call took far longer than later ones, which used no framework's arrays."""
    import_seconds: float | None = None
    """What the case's file takes to import, whichever file loaded its libraries first."""
    set_up_seconds: float | None = None
    figure: float | None = None
    """What the benchmark made of this worker's time. It is shown, and the time is judged."""
    has_busy_thread: bool = False
    """Another thread went on working between calls. Only the first process is watched."""
    device_caveats: list[str] = []
    """Sentences with `{}` in place of the case's name. Only the first process is asked."""
    peak_bytes: int | None = None
    """What the case holds, and the most that a call needs on top."""
    worker_bytes: int | None = None
    """All that the worker holds at that peak, including what is not the case's."""
    output: OutputCheck | None = None
    clock_mhz: float | None = None
    """The GPU's median clock as the samples of its first set-up began."""
    pair: int | None = None
    """Base's process with the same number took turns with this one, sample for sample."""
    hash_seed: int | None = None
    """The seed of Python's string hashes. Workers that share one also share its luck."""
    set_ups: int = 1
    """How often the case was set up. Each set-up's samples follow those of the one before."""

    def values(self, measure: Measure = WALL_TIME) -> list[float]:
        """Return one value for each sample, or the one reading of a footprint."""
        if measure.kind == "wall-time":
            return self.seconds
        if measure.kind == "metric":
            return self.metrics.get(measure.name, [])
        reading = {
            "memory": self.peak_bytes,
            "first-call": self.first_call_seconds,
            "import": self.import_seconds,
        }[measure.kind]
        return [] if reading is None else [reading]

    @property
    def first_call_work(self) -> float | None:
        """The seconds of the first call, without its imports."""
        seconds = self.first_call_seconds
        return None if seconds is None else max(seconds - self.first_call_import_seconds, 0.0)

    def median(self, measure: Measure = WALL_TIME) -> float | None:
        return finite_median(self.values(measure))

    def followed_by(self, later: "ProcessSamples") -> "ProcessSamples":
        """Append the samples of a further set-up in the same worker."""
        metrics = self.metrics | {
            name: self.metrics.get(name, []) + values for name, values in later.metrics.items()
        }
        joined = {"seconds": self.seconds + later.seconds, "set_ups": self.set_ups + later.set_ups}
        return self.model_copy(update=joined | {"metrics": metrics})


class Series(Record):
    """One case on one backend, without its numbers."""

    case: Case
    backend: str
    metrics: list[MetricSpec] = []
    error: Failure | None = None
    skipped: str | None = None
    """Why it was skipped, if it was."""

    @property
    def key(self) -> SeriesKey:
        return self.case.id, self.backend

    @property
    def runs_on(self) -> Target:
        return Target(self.backend, self.case.framework)

    @property
    def target(self) -> str:
        """The key of its fingerprint in a run."""
        return str(self.runs_on)

    @property
    def measures(self) -> list[Measure]:
        """All of its measures, with wall time first."""
        return [WALL_TIME, *(spec.measure for spec in self.metrics)]

    @property
    def sampled_measures(self) -> list[Measure]:
        """Those that are taken with every sample, with wall time first."""
        declared = (spec.measure for spec in self.metrics)
        return [WALL_TIME, *(measure for measure in declared if not measure.is_footprint)]

    def has(self, measure: Measure) -> bool:
        """Say whether it holds this very measure: the same name, unit, direction and rule."""
        return measure == WALL_TIME or any(spec.measure == measure for spec in self.metrics)


class NoDeviceTime(Record):
    """Why a case has no device time, on a device that gives one."""

    reason: str
    is_fault: bool = True
    """False where there is nothing to measure, so that no verdict is missing."""


class Measurement(Series):
    processes: list[ProcessSamples] = []
    memory_source: str = ""
    """What `peak_bytes` counts."""
    did_no_work: bool = False
    """It took no longer than an empty call."""
    no_device_time: NoDeviceTime | None = None
    clock_fault: str | None = None
    """Set on head if its backend's clock failed the quick test, and tells how."""
    interrupted: bool = False
    """A signal ended the run before this had any samples."""
    cut_by_signal: bool = False
    """A signal ended the run after this had samples, so it may have fewer than it needs."""
    budget_needed: float | None = None
    """Set if the budget ended too soon for it: the seconds of budget that it is likely to need."""
    flops: float | None = None
    bytes_moved: float | None = None
    """The work of one call, where the benchmark declares it."""
    own_version: bool = False
    """Set on base if it ran its own benchmark, because head's does not run on it."""
    other_values: bool = False
    """Set on base if the case's id stands for other parameter values there."""
    reached: bool | None = None
    """Set on head: whether the change can affect the case. None where that is unknown."""
    speaks_for_file: bool = False
    """It is the one case of its file whose measures include those of the file."""

    @property
    def measures(self) -> list[Measure]:
        """Wall time, the declared metrics, each footprint that was read, and the device time.

        A metric of the benchmark's own hides the footprint whose name it has.
        """
        taken = {spec.name for spec in self.metrics}
        built_in = [
            measure
            for measure in self._built_in_footprints
            if measure.name not in taken and (self.speaks_for_file or not measure.rule.is_per_file)
        ]
        return [
            measure
            for measure in super().measures + built_in + self._traced
            if not measure.is_footprint or self.process_medians(measure)
        ]

    @property
    def sampled_measures(self) -> list[Measure]:
        return super().sampled_measures + self._traced

    @property
    def _traced(self) -> list[Measure]:
        """The device time, if it was taken. No benchmark declares it."""
        is_own = any(spec.name == DEVICE_TIME.name for spec in self.metrics)
        was_taken = any(DEVICE_TIME.name in process.metrics for process in self.processes)
        return [DEVICE_TIME] if was_taken and not is_own else []

    @property
    def _built_in_footprints(self) -> tuple[Measure, ...]:
        return peak_memory(self.memory_source), FIRST_CALL, IMPORT

    @property
    def first_call_work(self) -> float | None:
        """The median seconds of the first call, without its imports."""
        readings = (process.first_call_work for process in self.processes)
        return finite_median(reading for reading in readings if reading is not None)

    @property
    def figure(self) -> float | None:
        return finite_median(one.figure for one in self.processes if one.figure is not None)

    @property
    def works_once(self) -> bool:
        """Its first call does work that later ones skip, as with a cache or a used-up input."""
        if not any(process.may_work_once for process in self.processes):
            return False
        return is_one_off(self.first_call_work or 0.0, self.median() or 0.0)

    def has(self, measure: Measure) -> bool:
        return super().has(measure) or measure in (*self._built_in_footprints, *self._traced)

    def why_distrusted(self, measure: Measure) -> str | None:
        """Every measure but memory may rest on the clock, a benchmark's own metrics too."""
        return None if measure.kind == "memory" else self.clock_fault

    def process_medians(self, measure: Measure = WALL_TIME) -> list[float]:
        medians = (process.median(measure) for process in self.processes)
        return [median for median in medians if median is not None]

    def median(self, measure: Measure = WALL_TIME) -> float | None:
        """Return the median over the processes, each of which counts once."""
        return finite_median(self.process_medians(measure))


_Elapsed = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Duration(Record):
    """How long a command took."""

    seconds: _Elapsed
    phases: dict[str, _Elapsed] = {}
    """The seconds that went on each of its main activities."""


class RunHeader(Record):
    """When and where a run was measured, and at which commit."""

    id: RunId = Field(default_factory=lambda: uuid.uuid4().hex)
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(timezone.utc))
    commit: CommitId | None = None
    dirty: bool = False
    """Tracked files differed from the commit."""
    runner: str
    shard: tuple[int, int] | None = None
    """The shard, counted from 1, and how many there are."""
    fingerprints: dict[str, Fingerprint] = {}
    """By `Series.target`."""


class Run(RunHeader):
    format: Literal["ci-bench/run"] = "ci-bench/run"
    version: Literal[1] = 1
    measurements: list[Measurement]
    caveats: list[Caveat] = []
    duration: Duration | None = None
    """On head, that of the whole command."""
    peak_bandwidths: dict[str, float] = {}
    """In bytes a second, by `Series.target`, where the device tells it."""

    @model_validator(mode="after")
    def _choose_speakers(self) -> "Run":
        self.measurements[:] = with_speakers(self.measurements)
        return self


def with_speakers(measurements: Iterable[Measurement]) -> list[Measurement]:
    """Let each file's first well-measured case speak for it, so that an import is told once."""
    found = list(measurements)
    files: dict[str, list[int]] = {}
    for index, one in enumerate(found):
        if any(process.import_seconds is not None for process in one.processes):
            files.setdefault(one.case.file, []).append(index)
    for indexes in files.values():
        if not any(found[index].speaks_for_file for index in indexes):
            at = max(indexes, key=lambda index: _fitness_to_speak(found[index]))
            found[at] = found[at].model_copy(update={"speaks_for_file": True})
    return found


def _fitness_to_speak(measured: Measurement) -> tuple[int, int]:
    pairs = sum(process.pair is not None for process in measured.processes)
    return min(pairs, PAIRS_TO_CONFIRM), min(len(measured.processes), PAIRS_TO_CONFIRM)


def is_one_off(first_call_work: float, later_seconds: float) -> bool:
    """Say whether a first call takes far longer than later ones, and than cold caches explain."""
    return first_call_work > max(ONE_OFF_FACTOR * later_seconds, SMALLEST_ONE_OFF_WORK)


def finite_median(values: Iterable[float]) -> float | None:
    finite = [value for value in values if math.isfinite(value)]
    return statistics.median(finite) if finite else None
