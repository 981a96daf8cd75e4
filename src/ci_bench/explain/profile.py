"""Where each side's time goes in one case, and how the two profiles differ."""

import functools
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ci_bench.model.comparison import CauseKind, Location
from ci_bench.model.record import Record
from ci_bench.worker.frameworks.recorder import COLLECTING


class Site(Record):
    """One way that the project's code leads to an entry."""

    stack: list[Location]
    """Innermost first."""
    share: float
    """The share of the entry's time."""


class Entry(Record):
    name: str
    kind: CauseKind
    seconds: list[float]
    """Its own time in one call of the benchmark, for each round."""
    calls: float | None = None
    inputs: str = ""
    """A digest of the shapes and dtypes that it was given."""
    shapes: str = ""
    """A digest of the shapes alone, where the framework tells them apart."""
    dtypes: list[str] = []
    via: list[str] = []
    """The outermost operators that led to it, the most costly first."""
    kernels: list[str] = []
    sites: list[Site] = []

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.name


class GraphBreak(Record):
    reason: str
    stack: list[Location] = []


class Profile(Record):
    seconds: list[float]
    """The time of one call with no profiler, in each round."""
    entries: list[Entry]
    uncounted: list[CauseKind] = []
    """The kinds of which something may have run, and yet have no entry."""
    primitives: dict[str, float] = {}
    """For a lazy framework, how many of each primitive the graphs of one call hold."""
    too_short: list[str] = []
    """The operations that take less than the wait for a result varies by. Their times are noise."""
    autograd_nodes: float = 0
    """How many nodes autograd recorded in one call."""
    graph_breaks: list[GraphBreak] = []
    compilations: int = 0
    """How many graphs were compiled since the case was set up."""
    recompile_limit_hit: bool = False


_LEAST_GROWTH_OF_THE_SAME_WORK = 0.15
"""Two processes differ by a few percent in whatever they do."""
_LEAST_GROWTH_OF_THE_SAME_PYTHON = 0.5
"""A function gets only a few samples in each round."""
_AGREEING_ROUNDS = 0.7
_SHARE_FROM_A_CHANGED_LINE = 0.3


@dataclass(frozen=True)
class Difference:
    """One entry on both sides. A side that lacks it has an empty one."""

    base: Entry
    head: Entry
    other_mode: bool = False
    """Autograd records on one side only, so even the same operator does other work."""

    @property
    def name(self) -> str:
        return self.head.name

    @functools.cached_property
    def added(self) -> float:
        """Return the added seconds that both the paired rounds and the typical times show."""
        paired = statistics.median(self._added_in_rounds)
        return statistics.median([0, paired, typical(self.head) - typical(self.base)])

    @property
    def more_calls(self) -> float:
        """Return the added calls, or 0 if a count is unknown or the two would print alike."""
        old, new = self.base.calls, self.head.calls
        return 0 if old is None or new is None or count(old) == count(new) else new - old

    @property
    def does_other_work(self) -> bool:
        """Tell whether anything differs besides its time."""
        if self.name == COLLECTING:  # The profiler makes garbage of its own.
            return False
        if self.more_calls or self.other_mode or not (typical(self.base) and typical(self.head)):
            return True
        if self.head.kind == "python":
            return bool(self.location and self.location.changed)
        return self.base.inputs != self.head.inputs

    @property
    def noise(self) -> float:
        """Return the seconds by which the same work may differ between two processes."""
        is_python = self.head.kind == "python"
        share = _LEAST_GROWTH_OF_THE_SAME_PYTHON if is_python else _LEAST_GROWTH_OF_THE_SAME_WORK
        return share * typical(self.base)

    @property
    def is_real(self) -> bool:
        """Tell whether it does other work, or the same work takes much longer in most rounds."""
        rounds = self._added_in_rounds
        agreeing = sum(one * self.added > 0 for one in rounds) >= _AGREEING_ROUNDS * len(rounds)
        return agreeing and (self.does_other_work or abs(self.added) > self.noise)

    @property
    def new_dtypes(self) -> list[str]:
        return [one for one in self.head.dtypes if one not in self.base.dtypes]

    @functools.cached_property
    def location(self) -> Location | None:
        """Return a changed line that leads to it, or else the line where it grew the most."""
        changed: dict[Location, float] = defaultdict(float)
        growth: dict[Location, float] = defaultdict(float)
        for site in self.head.sites:
            growth[site.stack[0]] += site.share * typical(self.head)
            if place := next((one for one in site.stack if one.changed), None):
                changed[place] += site.share * typical(self.head)
        if changed and sum(changed.values()) >= _SHARE_FROM_A_CHANGED_LINE * self.added:
            return max(changed, key=changed.__getitem__)
        for site in self.base.sites:
            if site.stack[0] in growth:
                growth[site.stack[0]] -= site.share * typical(self.base)
        return max(growth, key=growth.__getitem__, default=None)

    @property
    def _added_in_rounds(self) -> list[float]:
        return [new - old for old, new in zip(self.base.seconds, self.head.seconds, strict=True)]


def typical(entry: Entry) -> float:
    return statistics.median(entry.seconds)


def differences(base: Profile, head: Profile) -> list[Difference]:
    """Pair up the entries of two profiles, with those that gained the most time first."""
    old, new = ({one.key: one for one in side.entries} for side in (base, head))
    either, other_mode = old | new, bool(base.autograd_nodes) != bool(head.autograd_nodes)
    found = (
        Difference(
            old.get(key) or _absent(one, base), new.get(key) or _absent(one, head), other_mode
        )
        for key, one in either.items()
    )
    return sorted(found, key=lambda one: -one.added)


def net_gain(found: Iterable[Difference]) -> float:
    return sum(one.added for one in found)


def count(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def _absent(entry: Entry, side: Profile) -> Entry:
    calls = None if entry.calls is None or entry.kind in side.uncounted else 0
    return Entry(name=entry.name, kind=entry.kind, seconds=[0] * len(entry.seconds), calls=calls)
