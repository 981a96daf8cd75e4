"""What the controller knows of a device that works, and measures its cases by."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DeviceTraits:
    """The defaults are those of a CPU."""

    clock_fault: str | None = None
    """How its wall clock failed the quick test. Nothing that rests on a time is then judged."""
    has_tracer: bool = False
    """Whether its cases have a device time."""
    tracer_fault: str | None = None
    """Why that time is not to be trusted. Each case then has this reason in place of a verdict."""
    is_exclusive: bool = False
    """Whether only one process at a time can use it."""
    peak_bandwidth: float | None = None
    """In bytes a second."""
