"""Keeping pairs of workers alive where they are slow to start, so that cases can return to them.

A further set-up in a resident pair adds to that pair, so the process stays the unit of evidence.
It evens out the luck of one layout in memory, but not the bias of the process.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.pool import WorkerGroup
from ci_bench.measure.worker import Stopped, ask_all
from ci_bench.worker import protocol

SLOW_START_SECONDS = 1.0
MOST_RESIDENT_PAIRS = 8
_MOST_SET_UPS = 16
"""By then, what is left of a pair's noise is nearly all the bias of its processes."""
_ROOM_IN_PAIRS = 2
"""A pair stays only if the free memory then holds this many more of the largest kind."""
_CONTEXT_BYTES = 2**30
"""About what a process takes of a GPU before it has made any array."""


@dataclass(eq=False)
class Resident:
    group: WorkerGroup
    pairs: dict[CaseState, int]
    """For each case that it has measured, the number of that pair."""
    start_seconds: float


@dataclass(frozen=True)
class Return:
    """One further set-up of a case in a resident pair."""

    state: CaseState
    resident: Resident


class Residents(contextlib.AbstractContextManager["Residents"]):
    def __init__(self, free_bytes: Callable[[], int]) -> None:
        self._free_bytes = free_bytes
        self._kept: list[Resident] = []
        self._most_on_host = self._most_on_device = 0
        self._is_closed = False

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End them all, and keep no more. They might be why some case has failed."""
        self._is_closed = True
        self.keep_only([])

    def keep_only(self, waiting: Sequence[CaseState]) -> None:
        """End the pairs that none of these cases can return to."""
        wanted = set(waiting)
        for resident in list(self._kept):
            if wanted.isdisjoint(resident.pairs) or not resident.group.has_first_workers:
                resident.group.end()
                self._kept.remove(resident)

    def admit(self, group: WorkerGroup, states: Sequence[CaseState], start_seconds: float) -> bool:
        """Take over the workers that have just measured these cases, if that is worth it.

        Every group is shown here, since the largest one decides how much room must be left.
        """
        if self._is_closed or not group.has_first_workers:
            return False
        has_room = self._has_room_beside(group)
        is_worth_it = bool(states) and start_seconds > SLOW_START_SECONDS
        if not (has_room and is_worth_it) or len(self._kept) >= MOST_RESIDENT_PAIRS:
            return False
        pairs = {state: len(state.head.processes) - 1 for state in states}
        self._kept.append(Resident(group, pairs, start_seconds))
        return True

    def returns_for(self, seconds: Mapping[CaseState, float]) -> list[Return]:
        """Plan set-ups in place of a new pair for cases that share workers, if they take less time.

        `seconds` is what one set-up takes. Each case's least measured pairs get twice as many.
        """
        returns, start_seconds = [], 0.0
        for state in seconds:
            had = {
                resident: state.head.processes[resident.pairs[state]].set_ups
                for resident in self._kept
                if resident.pairs.get(state, len(state.head.processes)) < len(state.head.processes)
            }
            # The other pairs would keep their noise, however exact these became.
            if 2 * len(had) < len(state.head.processes) or min(had.values()) >= _MOST_SET_UPS:
                return []
            wanted = min(2 * min(had.values()), _MOST_SET_UPS)
            returns += [Return(state, one) for one in had for _ in range(wanted - had[one])]
            start_seconds = min(one.start_seconds for one in had)
        return returns if sum(seconds[one.state] for one in returns) < start_seconds else []

    def _has_room_beside(self, group: WorkerGroup) -> bool:
        try:
            uses = ask_all(group.ready(), protocol.ReadMemoryUse(), START_TIMEOUT)
        except Stopped:
            return False
        on_host = sum(use["host_peak"] for use in uses)
        on_device = sum(use["device_peak"] for use in uses)
        free = [use["device_free"] for use in uses if use["device_free"] is not None]
        if free:
            self._most_on_device = max(self._most_on_device, on_device + len(uses) * _CONTEXT_BYTES)
        else:  # The device draws on the machine's own memory.
            on_host += on_device
        self._most_on_host = max(self._most_on_host, on_host)
        return self._free_bytes() > _ROOM_IN_PAIRS * self._most_on_host and all(
            one > _ROOM_IN_PAIRS * self._most_on_device for one in free
        )
