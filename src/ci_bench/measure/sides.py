"""Base and head, while both can still start workers."""

from dataclasses import dataclass

from ci_bench.measure.devices import Devices
from ci_bench.measure.overlay import Overlay
from ci_bench.measure.progress import Progress
from ci_bench.measure.side import Side


@dataclass(frozen=True)
class Sides:
    head: Side
    base: Side
    overlay: Overlay
    devices: Devices
    progress: Progress
