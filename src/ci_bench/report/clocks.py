"""Putting a case's two times side by side, to say whether the GPU or the host has more to do."""

from ci_bench.model.comparison import MeasureVerdict, Row
from ci_bench.report import wording

_MOST_OF_THE_GROWTH = 0.5


def goes_with_wall_time(row: Row) -> bool:
    """Tell whether the device time has no news of its own, so that one entry can hold both."""
    on_device = row.device_time
    if on_device is None or not row.timed:
        return False
    if on_device.verdict == "slower":
        return row.verdict == "slower" and on_device.advisory == row.advisory
    return on_device.verdict in (row.verdict, "same", "new", "skipped") and not (
        on_device.verdict == "unclear" and on_device.reason != row.reason
    )


def what_grew(row: Row) -> str:
    """Say which of the two times grew, and what that means."""
    on_device = row.device_time
    if not (on_device and on_device.ratio and "slower" in (row.verdict, on_device.verdict)):
        return ""
    both = f"kernels {_change(on_device)}, wall time {_change(row)}"
    if "unclear" in (row.verdict, on_device.verdict):
        return both
    if row.verdict != "slower":
        # If the GPU was always at work, only the cold cache can have set the two apart.
        had_gaps = (on_device.base_value or 0) < (row.base_value or 0)
        return f"{both}: launch-bound" if had_gaps and row.verdict == "same" else both
    if on_device.verdict != "slower":
        return f"{both}: host overhead"
    is_the_gpu = _added(on_device) >= _MOST_OF_THE_GROWTH * _added(row)
    return f"{both}: {'more work on the GPU' if is_the_gpu else 'mostly host overhead'}"


def _change(result: MeasureVerdict) -> str:
    words = {"same": "unchanged", "unclear": "unclear"}
    return words.get(result.verdict) or wording.change(result.ratio)


def _added(result: MeasureVerdict) -> float:
    return (result.value or 0) - (result.base_value or 0)
