"""What is looked at besides time: the output and the peak memory of a case.

Each costs a call or a copy, so it is looked at in the first pair, and again only while base and
head have differed in every pair, or while the planner has a doubt about memory.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.outputs import Output, Tolerance, compare_outputs
from ci_bench.measure.selection import matches_pattern
from ci_bench.model.measures import PAIRS_TO_CONFIRM, SMALLEST_MEMORY_CHANGE
from ci_bench.model.run import OutputCheck

_READINGS_ALONE = 3
_SLOW_CALL_SECONDS = 0.1
_SHARE_OF_TOLERANCE_FOR_BASE = 0.25
"""A base that strays this far from itself could bring head over the whole tolerance by chance."""


@dataclass(frozen=True)
class Inspection:
    """What is looked at in one set-up of a case."""

    memory: bool = False
    output_folder: Path | None = None
    dtypes: bool = False
    """Whether to ask which dtypes the call computes in. That matters once values have differed."""

    def new_output_file(self) -> Path | None:
        return self.output_folder and self.output_folder / uuid.uuid4().hex


class Inspector:
    def __init__(self, folder: Path, ignored_outputs: Sequence[str]) -> None:
        self._folder, self._ignored = folder, ignored_outputs
        self._first_outputs: dict[CaseState, Output] = {}

    def next_for(self, state: CaseState, *, memory: bool) -> Inspection:
        memory = "memory" not in state.unreadable and (memory or _wants_memory(state))
        output = "output" not in state.unreadable and _wants_output(state)
        output &= not any(matches_pattern(one, state.head.case.id) for one in self._ignored)
        if not output and (first := self._first_outputs.pop(state, None)):
            first.discard()
        return Inspection(
            memory, self._folder if output else None, output and _values_differ(state)
        )

    def compare(
        self, state: CaseState, base: Output, head: Output
    ) -> tuple[OutputCheck, OutputCheck]:
        """Return the checks of base and of head. Call this before the pair is added to `state`."""
        assert state.base
        tolerance = Tolerance(
            state.base.case.tolerance, base.tf32 or head.tf32, base.working_dtypes
        )
        on_head = compare_outputs(base, head, tolerance)
        head.discard()
        first = self._first_outputs.get(state) if state.head.processes else None
        if first is None and on_head.differences:
            self._first_outputs[state] = base
            return OutputCheck(), on_head
        strict = replace(tolerance, scale=_SHARE_OF_TOLERANCE_FOR_BASE)
        on_base = compare_outputs(first, base, strict) if first else OutputCheck()
        base.discard()
        return on_base, on_head


def _wants_output(state: CaseState) -> bool:
    if not state.paired or state.head.case.output == "ignore":
        return False
    checks = [one.output for one in state.head.processes]
    return len(checks) < PAIRS_TO_CONFIRM and all(one and one.differences for one in checks)


def _values_differ(state: CaseState) -> bool:
    return any(one.output and one.output.of_kind("values") for one in state.head.processes)


def _wants_memory(state: CaseState) -> bool:
    peaks = [one.peak_bytes for one in state.head.processes]
    if not (state.base and state.paired):
        return len(peaks) < (1 if state.call_seconds > _SLOW_CALL_SECONDS else _READINGS_ALONE)
    on_base = (one.peak_bytes for one in state.base.processes)
    return len(peaks) < PAIRS_TO_CONFIRM and all(
        old is not None and new is not None and abs(new - old) >= SMALLEST_MEMORY_CHANGE
        for old, new in zip(on_base, peaks, strict=False)
    )
