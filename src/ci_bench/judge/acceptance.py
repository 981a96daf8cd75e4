"""Slowdowns that a maintainer has seen and accepted, and which later ones that covers."""

import hashlib
import math
from collections.abc import Iterator, Sequence

from ci_bench.model.comparison import Comparison, MeasureVerdict, MetricVerdict, Row
from ci_bench.model.record import Record
from ci_bench.model.run import Run

# The limits are kept in the comment, whose size is bounded.
MOST_LIMITS = 200
_OF_ZERO = (0, math.inf)


class AcceptedRow(Row):
    """A row that is slower, but fails nothing. No file holds one, so no artifact can forge it."""

    @property
    def regressed(self) -> bool:
        return False


class Slowdowns(Record):
    """The slowdowns that one report showed, in a form small enough for its comment."""

    results: list[str] = []
    """A digest of each comparison's slowdowns, which covers that very set however large it is."""
    limits: dict[str, float] = {}
    """By a digest of the measure: the cost beyond which a new measurement of it is worse."""

    @classmethod
    def of(cls, results: Sequence[Run | Comparison]) -> "Slowdowns":
        slowed = [one for one in results if isinstance(one, Comparison) and any(_slower(one))]
        limits = [
            (name, _limit(row, slowdown)) for one in slowed for name, row, slowdown in _slower(one)
        ]
        worst = sorted((one for one in limits if math.isfinite(one[1])), key=lambda one: -one[1])
        return cls(results=[_set_digest(one) for one in slowed], limits=dict(worst[:MOST_LIMITS]))

    def accept(self, result: Run | Comparison) -> Run | Comparison:
        """Mark as accepted each row whose slower measures are all covered."""
        if isinstance(result, Run):
            return result
        seen_as_is = _set_digest(result) in self.results
        uncovered = {
            row.key
            for name, row, slowdown in _slower(result)
            if not seen_as_is and not _cost(slowdown) <= self.limits.get(name, -1)
        }
        rows = [
            AcceptedRow.model_construct(**dict(row))
            if row.regressed and row.key not in uncovered
            else row
            for row in result.rows
        ]
        return result.model_copy(update={"rows": rows})


def _slower(comparison: Comparison) -> Iterator[tuple[str, Row, MeasureVerdict]]:
    for row in comparison.rows:
        for result in row.deciding:
            if result.verdict == "slower":
                # Digests outlive a version in comments, and wall time has no name in them.
                metric = result.name if isinstance(result, MetricVerdict) else None
                name = _digest((comparison.head.runner, *row.key, metric, *_kind(result)))
                yield name, row, result


def _kind(slowdown: MeasureVerdict) -> list[object]:
    """Set apart the slowdowns whose costs are on different scales, so that none covers another."""
    if slowdown.ratio is None:
        return ["not finite" if _distance(slowdown) is None else "distance"]
    return [slowdown.ratio] if slowdown.ratio in _OF_ZERO else []


def _distance(slowdown: MeasureVerdict) -> float | None:
    """Return how far the value has moved, or None if a side has no finite value."""
    if slowdown.value is None or slowdown.base_value is None:
        return None
    distance = abs(slowdown.value - slowdown.base_value)
    return distance if math.isfinite(distance) else None


def _cost(slowdown: MeasureVerdict) -> float:
    """Return how bad a slowdown is. Without a usable ratio, it goes by how far the value moved.

    A value that fell to 0, or is no longer finite, cannot worsen.
    """
    if slowdown.ratio is None:
        return _distance(slowdown) or 0.0
    if slowdown.ratio in _OF_ZERO:
        return slowdown.value or 1.0
    return slowdown.cost


def _limit(row: Row, slowdown: MeasureVerdict) -> float:
    """Return the interval's far end plus a threshold, so that measuring again stays accepted."""
    if slowdown.ratio is None:
        if (distance := _distance(slowdown)) is None:
            return 0.0
        size = max(abs(slowdown.value or 0), abs(slowdown.base_value or 0), distance)
        return distance + size * (row.threshold or 0)
    ends = () if slowdown.ratio in _OF_ZERO else slowdown.interval or ()
    far_end = max([_cost(slowdown), *map(slowdown.cost_of, ends)])
    return round(far_end * (1 + (row.threshold or 0)), 4)


def _set_digest(comparison: Comparison) -> str:
    slowdowns = [(name, slowdown.ratio) for name, _, slowdown in _slower(comparison)]
    return _digest((comparison.head.id, slowdowns))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
