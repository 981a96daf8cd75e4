"""A model of a GPU, with launch cost, streams, a bounded queue, an L2 cache and a clock that ramps.

It knows nothing of torch. On a virtual clock, no test of it waits or depends on the machine.
"""

import bisect
import time
from dataclasses import dataclass

FULL_MHZ, IDLE_MHZ = 2000, 400
SECONDS_UNTIL_IDLE = SECONDS_TO_RAMP = 0.02
LAUNCH_SECONDS = 5e-6
QUEUE_LENGTH = 1024
L2_BYTES = 40 << 20
BYTES_A_SECOND = 2e12


class RealClock:
    """Launches cost what their Python takes."""

    is_virtual = False
    now = staticmethod(time.perf_counter)

    def spend(self, seconds):
        pass

    def wait_until(self, moment):
        time.sleep(max(moment - self.now(), 0))


class VirtualClock:
    """Only what is simulated takes time, and a reading of the clock."""

    is_virtual = True

    def __init__(self):
        self._now, self._readings = 1.0, 0

    def now(self):
        self._readings += 1  # A loop that only watches the clock would otherwise take minutes.
        self._now += 1e-9 if self._readings < 1000 else 1e-5
        return self._now

    def spend(self, seconds):
        self._now, self._readings = self._now + seconds, 0

    def wait_until(self, moment):
        self._now = max(self._now, moment)


@dataclass(frozen=True)
class Kernel:
    seconds: float = 0
    """What it computes for, at full speed."""
    touches: tuple = ()
    """The name and size of each buffer. Whatever is not in the cache adds to the time."""
    name: str = "kernel"
    stream: int = 0
    is_recorded: bool = True
    """False for work that the profiler misses."""


class SimulatedGpu:
    def __init__(self, clock):
        self.clock = clock
        self.top_mhz = FULL_MHZ
        """A test lowers this to throttle it."""
        self._busy_until = {}
        self._queued_ends = []
        self._cached = {}
        self._woke = 0.0

    def done_at(self, stream=None):
        """Return when one stream, or the whole GPU, will have done what it has been given."""
        ends = (end for one, end in self._busy_until.items() if stream in (None, one))
        return max(ends, default=0.0)

    def enqueue(self, kernel):
        """Return the kernel's start and end. The host waits here while the queue is full."""
        if len(self._queued_ends) == QUEUE_LENGTH:
            self.clock.wait_until(self._queued_ends.pop(0))
        start = max(self.done_at(kernel.stream), self.clock.now())
        computing = kernel.seconds * FULL_MHZ / self._mhz_at(start)
        end = start + computing + sum(self._missed(*one) for one in kernel.touches) / BYTES_A_SECOND
        self._busy_until[kernel.stream] = end
        if self.clock.is_virtual:  # Work that nothing waits for would really take its time.
            bisect.insort(self._queued_ends, end)
        return start, end

    def _mhz_at(self, moment):
        if not self.clock.is_virtual:  # A busy machine would make it idle at random.
            return self.top_mhz
        if moment - self.done_at() > SECONDS_UNTIL_IDLE:
            self._woke = moment
        ramped = IDLE_MHZ + (FULL_MHZ - IDLE_MHZ) * (moment - self._woke) / SECONDS_TO_RAMP
        return min(max(ramped, IDLE_MHZ), self.top_mhz)

    def _missed(self, buffer, size):
        """Touch a buffer, and return how many of its bytes had to come from memory."""
        missed = size - self._cached.pop(buffer, 0)
        self._cached[buffer] = min(size, L2_BYTES)
        for oldest in list(self._cached):
            excess = max(sum(self._cached.values()) - L2_BYTES, 0)
            self._cached[oldest] -= min(excess, self._cached[oldest])
        return missed
