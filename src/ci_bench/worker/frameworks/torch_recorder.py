"""Recording torch's operators and CUDA kernels, and what autograd and torch.compile do."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

# This is the engine of torch.profiler, whose front end spends a second importing the compiler.
from torch.autograd import profiler

from ci_bench.worker.clock import perf_counter
from ci_bench.worker.frameworks.recorder import (
    COMPILED_REGION,
    COMPILING,
    Operation,
    Recorder,
    Recording,
    Work,
)

_DTYPES = {
    "float": "float32",
    "double": "float64",
    "c10::Half": "float16",
    "c10::BFloat16": "bfloat16",
    **dict.fromkeys(("c10::Float8_e4m3fn", "c10::Float8_e5m2"), "float8"),
}
# Each compilation numbers these names anew, so they cannot be matched between the sides.
_GENERATED = re.compile(
    r"(Torch-Compiled Region|## Call CompiledFxGraph|CompiledFunction(Backward)?|TorchDynamo Cache)"
)
_RUNTIME_CALL = re.compile(r"(cuda|cu|hip)[A-Z]")
_COMPILER_PHASE = "(dynamo_timed)"
_BACKWARD = "autograd::engine::evaluate_function: "
_KERNEL_NAME_LENGTH = 120


def recording_of(events: Iterable[Any], clock: Callable[[int], float]) -> Recording:
    """Turn the profiler's raw events into operations. `clock` translates their nanoseconds.

    The profiler's own `events()` would take longer than all the profiling.
    """
    recording = Recording()
    launchers: dict[int, Operation] = {}
    threads: dict[int, list[Operation]] = {}
    kernels = []
    for event in events:
        if event.is_user_annotation() and not _is_torchs_own(event.name()):
            continue
        if event.device_type().name != "CPU":
            kernels.append(event)
        elif not event.linked_correlation_id():  # A linked one is an op's call of the runtime.
            operation = _operation(event, clock)
            if not _RUNTIME_CALL.match(operation.name):  # Runtime calls have ids of their own.
                launchers[event.correlation_id()] = operation
            threads.setdefault(event.start_thread_id(), []).append(operation)
    for operations in threads.values():
        recording.busy += _nest(operations)
        recording.operations += operations
    recording.busy.sort()
    recording.operations += (
        _kernel(one, launchers.get(one.linked_correlation_id()), clock)
        for one in kernels
        if not one.is_user_annotation()
    )
    return recording


def _is_torchs_own(annotation: str) -> bool:
    return bool(_GENERATED.match(annotation)) or annotation.endswith(_COMPILER_PHASE)


def _operation(event: Any, clock: Callable[[int], float]) -> Operation:
    start, seconds, dtypes = clock(event.start_ns()), event.duration_ns() / 1e9, event.dtypes()
    name = event.name().removeprefix(_BACKWARD)
    generated, shapes = _GENERATED.match(name), str(event.shapes())
    return Operation(
        name=COMPILED_REGION if generated else name,
        kind="operator",
        start=start,
        end=start + seconds,
        seconds=seconds,
        inputs=f"{shapes}{dtypes}",
        shapes=shapes,
        dtypes=tuple(_DTYPES[one] for one in dtypes if one in _DTYPES),
        # The engine's wrapper and the node in it are one call, as are the layers of a region.
        calls=int(name.startswith("Torch-") if generated else name == event.name()),
    )


def _nest(operations: list[Operation]) -> list[tuple[float, float]]:
    """Take children's time from their parents in one thread, and return the outermost spans."""
    outermost = []
    parents: list[Operation] = []
    for operation in sorted(operations, key=lambda one: (one.start, -one.end)):
        while parents and parents[-1].end <= operation.start:
            parents.pop()
        if operation.name.endswith(_COMPILER_PHASE) or (parents and parents[-1].name == COMPILING):
            operation.name, operation.kind, operation.calls = COMPILING, "python", 0
            operation.inputs, operation.shapes, operation.dtypes = "", "", ()
        if parents:
            parents[-1].seconds -= operation.end - operation.start
            if parents[-1].name == operation.name and operation.name.startswith("aten::"):
                operation.calls = 0  # One overload hands over to another.
            callers = (one.name for one in parents if one.name != COMPILED_REGION)
            operation.via = "" if operation.name == COMPILING else next(callers, "")
        else:
            outermost.append((operation.start, operation.end))
        parents.append(operation)
    return outermost


def _kernel(event: Any, launcher: Operation | None, clock: Callable[[int], float]) -> Operation:
    """Record a kernel under its operator's name, since its own changes with every shape."""
    kernel = event.name().removeprefix("void ")[:_KERNEL_NAME_LENGTH]
    seconds, start = event.duration_ns() / 1e9, clock(event.start_ns())
    if launcher is None:
        return Operation(kernel, "kernel", start, start, seconds)
    name = kernel if launcher.name == COMPILED_REGION else launcher.name
    return replace(launcher, name=name, kind="kernel", seconds=seconds, kernel=kernel, calls=1)


_CLOCK_MARK = "ci-bench clock"
_MARKS = 3


class TorchRecorder(Recorder):
    """It must be made before a case's first call, to tell its compilations from earlier ones."""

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
    """Map the profiler's clock to Python's, by the shortest mark at each end of the recording."""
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
    """Read the compiler's state without importing it. If it is not loaded, nothing was compiled."""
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
