"""Slowdowns that a maintainer has seen and accepted, and which later ones that covers."""

import hashlib
import math
from collections.abc import Iterator, Sequence

from ci_bench.model.comparison import Comparison, MeasureVerdict, MetricVerdict, Row
from ci_bench.model.record import Record
from ci_bench.model.run import Run

# They are kept in the comment, which has a size limit.
MOST_LIMITS = 200
_OF_ZERO = (0, math.inf)


class AcceptedRow(Row):
    """Still slower, but it fails nothing. No file holds one, so no artifact can claim to."""

    @property
    def regressed(self) -> bool:
        return False


class Slowdowns(Record):
    """What one report showed."""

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
        """A row is accepted only if each of its measures that is slower is covered."""
        if isinstance(result, Run):
            return result
        seen_as_is = _set_digest(result) in self.results
        uncovered = {
            row.key
            for name, row, slowdown in _slower(result)
            if not seen_as_is and not _cost(slowdown) <= self.limits.get(name, 0)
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
        for result in row.verdicts:
            if result.verdict == "slower":
                # Digests outlive a version in comments, and wall time has no name in them.
                metric = result.name if isinstance(result, MetricVerdict) else None
                kind = [result.ratio] if result.ratio in _OF_ZERO else []
                yield _digest((comparison.head.runner, *row.key, metric, *kind)), row, result


def _cost(slowdown: MeasureVerdict) -> float:
    """A move from 0 has only its value to go by, and one to 0 cannot get worse."""
    if slowdown.ratio in _OF_ZERO:
        return slowdown.value or 1.0
    return slowdown.cost if slowdown.ratio else math.inf


def _limit(row: Row, slowdown: MeasureVerdict) -> float:
    """The far end of the interval and a threshold more: measuring again must not undo it."""
    ends = () if slowdown.ratio in _OF_ZERO else slowdown.interval or ()
    far_end = max([_cost(slowdown), *map(slowdown.cost_of, ends)])
    return round(far_end * (1 + (row.threshold or 0)), 4)


def _set_digest(comparison: Comparison) -> str:
    slowdowns = [(name, slowdown.ratio) for name, _, slowdown in _slower(comparison)]
    return _digest((comparison.head.id, slowdowns))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
