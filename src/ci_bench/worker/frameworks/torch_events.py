"""From the events of torch's profiler to operations, each with its own time.

The profiler's own `events()` would take longer than all the profiling.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

from ci_bench.worker.profiling.recorder import COMPILED_REGION, COMPILING, Operation, Recording

_DTYPES = {
    "float": "float32",
    "double": "float64",
    "c10::Half": "float16",
    "c10::BFloat16": "bfloat16",
    **dict.fromkeys(("c10::Float8_e4m3fn", "c10::Float8_e5m2"), "float8"),
}
# Numbered anew by each compilation.
_GENERATED = re.compile(
    r"(Torch-Compiled Region|## Call CompiledFxGraph|CompiledFunction(Backward)?|TorchDynamo Cache)"
)
_RUNTIME_CALL = re.compile(r"(cuda|cu|hip)[A-Z]")
_COMPILER_PHASE = "(dynamo_timed)"
_BACKWARD = "autograd::engine::evaluate_function: "
_KERNEL_NAME_LENGTH = 120


def recording_of(events: Iterable[Any], clock: Callable[[int], float]) -> Recording:
    """`clock` translates the profiler's nanoseconds."""
    recording = Recording()
    launchers: dict[int, Operation] = {}
    threads: dict[int, list[Operation]] = {}
    kernels = []
    for event in events:
        if event.is_user_annotation() and not _is_torchs_own(event.name()):
            continue
        if event.device_type().name != "CPU":
            kernels.append(event)
        elif not event.linked_correlation_id():  # Or it is a call of the CUDA runtime, by an op.
            operation = _operation(event, clock)
            if not _RUNTIME_CALL.match(operation.name):  # Those are numbered apart.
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
    generated = _GENERATED.match(name)
    return Operation(
        name=COMPILED_REGION if generated else name,
        kind="operator",
        start=start,
        end=start + seconds,
        seconds=seconds,
        inputs=f"{event.shapes()}{dtypes}",
        dtypes=tuple(_DTYPES[one] for one in dtypes if one in _DTYPES),
        # The engine's wrapper and the node in it are one call, as are the layers of a region.
        calls=int(name.startswith("Torch-") if generated else name == event.name()),
    )


def _nest(operations: list[Operation]) -> list[tuple[float, float]]:
    """Of one thread: takes children's time from their parents. Returns the outermost spans."""
    outermost = []
    parents: list[Operation] = []
    for operation in sorted(operations, key=lambda one: (one.start, -one.end)):
        while parents and parents[-1].end <= operation.start:
            parents.pop()
        if operation.name.endswith(_COMPILER_PHASE) or (parents and parents[-1].name == COMPILING):
            operation.name, operation.kind, operation.calls = COMPILING, "python", 0
            operation.inputs, operation.dtypes = "", ()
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
    """Under the name of its operator, since a kernel's own changes with every shape."""
    kernel = event.name().removeprefix("void ")[:_KERNEL_NAME_LENGTH]
    seconds, start = event.duration_ns() / 1e9, clock(event.start_ns())
    if launcher is None:
        return Operation(kernel, "kernel", start, start, seconds)
    name = kernel if launcher.name == COMPILED_REGION else launcher.name
    inherited = launcher.inputs, launcher.dtypes, launcher.via
    return Operation(name, "kernel", launcher.start, launcher.end, seconds, *inherited, kernel)
