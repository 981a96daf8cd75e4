"""What `doctor` found. It is printed and never read back, so it has no file format."""

from dataclasses import dataclass
from typing import Literal

from ci_bench.errors import ExitStatus
from ci_bench.model.comparison import MeasureVerdict

State = Literal["works", "does not work", "unsound", "too noisy"]

_ABOUT_DOUBLE = (1.5, 2.7)
"""Wide, since a larger product uses caches and cores differently. Unwaited work gives about 1."""
_CLEARLY_MORE = 1.25


@dataclass(frozen=True)
class Fault:
    reason: str
    remedy: str
    harmless: bool = False
    """The backend also runs benchmarks that do not need what is missing."""


@dataclass(frozen=True)
class Timing:
    seconds: float | None
    """Of one call of the unchanged work."""
    doubled: MeasureVerdict
    unchanged: MeasureVerdict
    pairs: int
    smallest_slowdown: float | None

    @property
    def state(self) -> State:
        false_alarm = self.unchanged.verdict in ("slower", "faster")
        return "unsound" if false_alarm else state_of_doubling(self.doubled)


@dataclass(frozen=True)
class BackendDiagnosis:
    name: str
    facts: dict[str, str]
    fault: Fault | None
    timing: Timing | None

    @property
    def state(self) -> State:
        if self.fault:
            return "does not work"
        return self.timing.state if self.timing else "works"


@dataclass(frozen=True)
class Diagnosis:
    facts: dict[str, str]
    backends: list[BackendDiagnosis]
    named: bool
    """The user chose the backends, so each must work."""
    has_git: bool
    threshold: float
    assumed_cases: int
    caveats: list[str]

    @property
    def status(self) -> ExitStatus:
        states = {one.state for one in self.backends}
        broken = any(one.fault and not one.fault.harmless for one in self.backends)
        unusable = not self.has_git or states == {"does not work"}
        if unusable or "unsound" in states or (self.named and broken):
            return ExitStatus.INFRASTRUCTURE
        return ExitStatus.INCONCLUSIVE if "too noisy" in states else ExitStatus.FINE


def state_of_doubling(doubled: MeasureVerdict) -> State:
    if doubled.ratio is None or doubled.interval is None:
        return "too noisy"
    (least, most), (low, high) = _ABOUT_DOUBLE, doubled.interval
    if least <= doubled.ratio <= most and low > _CLEARLY_MORE:
        return "works"
    return "unsound" if high < least or low > most else "too noisy"
