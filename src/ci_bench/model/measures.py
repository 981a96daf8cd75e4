"""Measures: what is measured of a case, and the rule that judges each.

Wall time, device time, laps, peak memory, the first call, the import, users' metrics and the
worker's probes are all a `Measure`. How one is judged is a matter of its rule, so the statistics
never need to ask which one they hold.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from ci_bench.worker.devices.memory import ROUGH_SOURCES
from ci_bench.worker.measures import PROBES
from ci_bench.worker.measures.probe import FootprintProbe

PAIRS_TO_CONFIRM = 5
"""A change of footprint, or of output, must show in this many pairs."""
SMALLEST_MEMORY_CHANGE = 2**20
SMALLEST_ONE_OFF_WORK = 0.0005
"""In seconds. A shorter first call may be slow only because the processor's caches are cold."""
ONE_OFF_FACTOR = 100
"""A first call that takes this many later ones does far more than they do."""
_SMALLEST_SHARE_OF_A_CALL, _SMALLEST_CHANGE_OF_A_PHASE = 0.002, 5e-6
"""A phase must change by this share of its whole call, and by this many seconds."""


@dataclass(frozen=True, kw_only=True)
class SampleRule:
    """For a measure that is taken with every sample.

    A statistical test judges it against the case's threshold, and spends a share of the false
    alarm rate on it.
    """

    can_stall: bool = False
    """A few slow calls may hide from the median. Where they recur, totals are judged instead."""
    needs_work: bool = False
    """It means nothing for a case that took no longer than an empty call."""
    can_be_zero: bool = True
    """Reaching or leaving 0 can be a regression, though it gives no ratio."""
    borrows_noise: bool = False
    """Against stored runs, the noise in the other cases' wall times may widen its own."""
    is_phase: bool = False
    """It is the part of the wall time that a lap has cut off."""

    setting: ClassVar[str] = "threshold"
    floor: ClassVar[float] = 0.0
    includes: ClassVar[None] = None
    is_per_file: ClassVar[bool] = False


@dataclass(frozen=True, kw_only=True)
class FootprintRule:
    """For a footprint: a measure that is taken once in each worker.

    Such readings are few, and their noise has a long tail. So there is no statistical test: a
    change must exceed both the threshold and the floor in nearly every reading.
    """

    threshold: float
    """A share, such as 0.1 for 10%."""
    floor: float
    """In the measure's unit. A smaller change is of no use to anybody, and is often noise."""
    setting: str | None = None
    """The setting that overrides `threshold`, where there is one."""
    includes: "Measure | None" = None
    """A measure that is a part of this one. A change in that part is told once, as the part's."""
    varies_with_machine: bool = False
    """Against stored runs, the assumed noise from run to run widens its threshold."""
    can_move_to_global: bool = False
    """It may only have moved between the case and a global, which the worker's total shows."""
    can_hold_the_work: bool = False
    """A cache can leave all of a case's work here. A far smaller change then counts."""
    is_per_file: bool = False
    """Every case of a file reads it, but only one of them has it among its measures."""

    can_stall: ClassVar[bool] = False
    can_be_zero: ClassVar[bool] = True
    is_phase: ClassVar[bool] = False

    @property
    def is_only_shown(self) -> bool:
        """No change is large enough to be believed."""
        return math.isinf(self.floor)


Footprint = Literal["memory", "first-call"]
"""How files mark the footprints that have fields of their own.

The import is marked as a first call, whose rule it follows, so that older versions can read it.
"""


@dataclass(frozen=True)
class Measure:
    name: str
    unit: str
    higher_is_better: bool = False
    rule: SampleRule | FootprintRule = SampleRule()
    """Its type also says how the measure is sampled."""
    kind: Literal["wall-time", "metric", "import"] | Footprint = "metric"
    """Where files keep its values. A `metric` is kept under its name."""

    @property
    def is_footprint(self) -> bool:
        """It is taken once in each worker, rather than with every sample."""
        return isinstance(self.rule, FootprintRule)

    @property
    def clock(self) -> "Measure | None":
        """The one of the two times that it is, or is a phase of."""
        if self.rule.is_phase:
            return WALL_TIME
        return self if self in (WALL_TIME, DEVICE_TIME) else None

    def threshold_within(self, usual: float, on_base: Callable[["Measure"], float | None]) -> float:
        """Return its threshold in a case whose own is `usual`, given base's values.

        A short phase gets a wider one. The `rest` after a final lap takes about a microsecond, and
        can double for no reason that matters.
        """
        if not (self.rule.is_phase and (level := on_base(self))):
            return usual
        share = _SMALLEST_SHARE_OF_A_CALL * (on_base(WALL_TIME) or 0.0)
        return max(usual, max(share, _SMALLEST_CHANGE_OF_A_PHASE) / level)


WALL_TIME = Measure(
    "wall time",
    "s",
    rule=SampleRule(can_stall=True, needs_work=True, can_be_zero=False, borrows_noise=True),
    kind="wall-time",
)
"""Of one call."""
DEVICE_TIME = Measure("device time", "s")
"""How long a GPU works for one call. Files keep it like a metric, so older versions can read it."""

Clock = Literal["both", "wall", "device"]
"""Which of those two times can fail a check."""


def lap_time(name: str) -> Measure:
    """Return the measure of one phase. Files keep it like a metric, with a mark."""
    return Measure(name, "s", rule=SampleRule(needs_work=True, borrows_noise=True, is_phase=True))


_FIRST_CALL_RULE = FootprintRule(
    threshold=0.25,
    floor=0.05,
    setting="first-call-threshold",
    includes=WALL_TIME,
    varies_with_machine=True,
    can_hold_the_work=True,
)
FIRST_CALL = Measure("first call", "s", rule=_FIRST_CALL_RULE, kind="first-call")

_IMPORT_RULE = replace(_FIRST_CALL_RULE, includes=None, can_hold_the_work=False, is_per_file=True)
IMPORT = Measure("import", "s", rule=_IMPORT_RULE, kind="import")
"""Of a benchmark file, with its conftests and all that they lead to."""

_MEMORY_RULE = FootprintRule(
    threshold=0.10,
    floor=SMALLEST_MEMORY_CHANGE,
    setting="memory-threshold",
    can_move_to_global=True,
)


@functools.lru_cache
def peak_memory(source: str) -> Measure:
    """Return the measure for one gauge. Readings of two gauges cannot be compared."""
    rule = replace(_MEMORY_RULE, floor=ROUGH_SOURCES.get(source, SMALLEST_MEMORY_CHANGE))
    return Measure(f"peak memory ({source})", "B", rule=rule, kind="memory")


_MEMORY_RULES = {measure.name: measure.rule for measure in map(peak_memory, ROUGH_SOURCES)}


def measure_from_file(
    name: str, unit: str, higher_is_better: bool, footprint: Footprint | None
) -> Measure:
    """Return the measure that a file describes. Files hold no rules, so it is looked up here."""
    if footprint and name == IMPORT.name:
        return IMPORT
    if footprint:
        rules = {"first-call": _FIRST_CALL_RULE, "memory": _MEMORY_RULES.get(name, _MEMORY_RULE)}
        return Measure(name, unit, higher_is_better, rules[footprint], footprint)
    for probe in PROBES:
        described = (probe.name, probe.unit, probe.higher_is_better)
        if isinstance(probe, FootprintProbe) and described == (name, unit, higher_is_better):
            return Measure(*described, FootprintRule(threshold=probe.threshold, floor=probe.floor))
    return Measure(name, unit, higher_is_better)


@dataclass(frozen=True)
class FootprintThresholds:
    """The values of the settings that override a footprint's own threshold."""

    memory: float = _MEMORY_RULE.threshold
    first_call: float = _FIRST_CALL_RULE.threshold

    def of(self, rule: FootprintRule) -> float:
        settings = {_MEMORY_RULE.setting: self.memory, _FIRST_CALL_RULE.setting: self.first_call}
        return settings.get(rule.setting, rule.threshold)
