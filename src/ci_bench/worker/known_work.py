"""The calls of `doctor`'s throwaway project, whose change from base to head is known."""

from pathlib import Path
from typing import Any, Literal

from ci_bench.api import Call
from ci_bench.worker.clock import perf_counter
from ci_bench.worker.frameworks.framework import Framework

Trial = Literal["unchanged", "doubled", "slowed", "hidden"]
"""In a `hidden` one, a kernel is heavier but still shorter than the gap between two launches."""

PIECES = 20
"""One more makes a slowed call 5% longer."""
_CYCLES = 100_000
_HIDDEN_SECONDS = 0.002


def known_call(
    framework: Framework, device: Any, trial: Trial, added_pieces: int, folder: Path
) -> Call:
    """Return a trial's call. On base, there are no `added_pieces`."""
    if trial == "slowed":
        return framework.known_pieces(device, PIECES + added_pieces, folder)
    if trial == "hidden":
        return _behind_a_slow_launch(framework, device, _CYCLES * (PIECES + added_pieces) // PIECES)
    return framework.known_work(device, 2 if added_pieces and trial == "doubled" else 1, folder)


def _behind_a_slow_launch(framework: Framework, device: Any, cycles: int) -> Call:
    def call() -> None:
        until = perf_counter() + _HIDDEN_SECONDS
        framework.spin(device, cycles)
        while perf_counter() < until:  # Sleeping would be far less exact.
            pass

    return Call(call)
