"""torch's operators and CUDA kernels, and what autograd and torch.compile are doing."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import torch

# The engine of torch.profiler, whose front end would first import the compiler, for over a second.
from torch.autograd import profiler

from ci_bench.worker.frameworks.torch_events import recording_of
from ci_bench.worker.profiling.recorder import Recorder, Recording, Work

_CLOCK_MARK = "ci-bench clock"
_MARKS = 3


class TorchRecorder(Recorder):
    """Made before the first call of a case, to tell its compilations from earlier ones."""

    packages = ("torch",)

    def __init__(self, device: str | None) -> None:
        self._device = device
        self._last: Any = None
        self._earlier_breaks = len(_graph_breaks())
        self._earlier_compilations = _compilations()
        self._earlier_limits = _limits_hit()

    def observe(self, work: Work) -> Recording:
        options: dict[str, Any] = {
            "use_device": self._device,
            "use_kineto": True,
            "record_shapes": True,
        }
        with profiler.profile(**options) as self._last:
            marks = _mark_clock()
            work()
            marks += _mark_clock()
        events = self._last.kineto_results.events()
        return recording_of(events, _clock(events, marks))

    def dtypes_in(self, work: Work) -> set[str]:
        self._device = None  # Timing goes on afterwards, and CUDA's profiler slows later launches.
        return super().dtypes_in(work)

    def facts(self, call_once: Work) -> dict[str, Any]:
        node_number = getattr(torch._C._autograd, "_get_sequence_nr", lambda: 0)
        before = node_number()
        call_once()
        return {
            "autograd_nodes": node_number() - before,
            "graph_breaks": _graph_breaks()[self._earlier_breaks :],
            "compilations": _compilations() - self._earlier_compilations,
            "recompile_limit_hit": _limits_hit() > self._earlier_limits,
        }

    def save_trace(self, file: Path) -> bool:
        self._last.export_chrome_trace(str(file))
        return True


def _mark_clock() -> list[float]:
    times = []
    for _ in range(_MARKS):
        with profiler.record_function(_CLOCK_MARK):
            times.append(perf_counter())
    return times


def _clock(events: Sequence[Any], times: list[float]) -> Callable[[int], float]:
    """The profiler has a clock of its own. The shortest mark at each end ties it to Python's."""
    marks = [e for e in events if e.name() == _CLOCK_MARK and e.device_type().name == "CPU"]
    marks.sort(key=lambda event: event.start_ns())
    ties = [
        (event.duration_ns(), event.start_ns() + event.duration_ns() // 2, time)
        for event, time in zip(marks, times, strict=True)
    ]
    (_, first_ns, first), (_, last_ns, last) = min(ties[:_MARKS]), min(ties[_MARKS:])
    pace = (last - first) / (last_ns - first_ns)
    return lambda nanoseconds: first + (nanoseconds - first_ns) * pace


def _dynamo(name: str, default: Any) -> Any:
    """Unless nothing has imported the compiler, in which case nothing was compiled."""
    return getattr(sys.modules.get("torch._dynamo.utils"), name, default)


def _graph_breaks() -> list[dict[str, Any]]:
    return [
        {
            "reason": str(one.reason).strip().partition("\n")[0][:200],
            "stack": [(frame.filename, frame.lineno) for frame in reversed(one.user_stack)],
        }
        for one in _dynamo("graph_break_reasons", [])
    ]


def _compilations() -> int:
    return int(_dynamo("counters", {}).get("stats", {}).get("unique_graphs", 0))


def _limits_hit() -> int:
    refusals = _dynamo("counters", {}).get("unimplemented", {})
    words = ("recompile_limit", "recompile limit", "cache_size_limit")
    return sum(count for why, count in refusals.items() if any(one in why for one in words))
