"""The `clock` setting: which of wall time and device time can fail a check."""

from ci_bench.model.comparison import Row, RowVerdict
from ci_bench.model.measures import DEVICE_TIME, WALL_TIME, Clock, Measure


def advisory_measure(clock: Clock, *, compares_device_time: bool) -> Measure | None:
    """Return the time that is only shown. Wall time never is where nothing else would be judged."""
    if clock == "wall":
        return DEVICE_TIME
    return WALL_TIME if clock == "device" and compares_device_time else None


def is_advisory(measure: Measure, advisory: Measure | None) -> bool:
    """Laps are wall times, so they can fail a check only where the whole call's can."""
    return advisory is not None and measure.clock == advisory


def with_clock(row: Row, clock: Clock) -> Row:
    """Mark the verdict that fails nothing under this setting."""
    if (on_device := row.device_time) is None:
        return row
    advisory = advisory_measure(clock, compares_device_time=on_device.ratio is not None)

    def marks(result: RowVerdict) -> dict[str, object]:
        if not is_advisory(result.measure, advisory):
            return {}
        excuse = f"it fails nothing, since the clock setting is {clock}"
        reason = "; ".join(filter(None, (result.reason, excuse)))
        is_bad = result.verdict in ("slower", "unclear")
        return {"advisory": True, "reason": reason if is_bad else result.reason}

    metrics = [one.model_copy(update=marks(one)) for one in row.metrics]
    return row.model_copy(update=marks(row) | {"metrics": metrics})
