"""What a profile needs of a framework: the operations that some work runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

Work = Callable[[], object]
Span = tuple[float, float]
"""A start and an end, on the clock of `time.perf_counter`."""

COMPILING, COLLECTING = "torch.compile", "garbage collection"
COMPILED_REGION = "compiled region"
WAIT, WHOLE_GRAPH = "waiting for a result", "evaluating the graph"
"""Entries of a profile that are no one function. The last is what MLX built out of sight: a
backward pass, or a compiled function."""


class Vocabulary(NamedTuple):
    """The names in a framework's profiles by which the usual causes of a slowdown are known."""

    fused: tuple[str, ...] = ()
    """Regular expressions for the operations that do the work of several in one kernel."""
    copies: tuple[str, ...] = ()
    casts: tuple[str, ...] = ()
    waits: tuple[str, ...] = ()
    """The operations that make the host wait for the device."""
    copies_to_host: tuple[str, ...] = ()
    """Parts of the names of the kernels that copy from the device to the host."""
    branches: tuple[str, ...] = ()
    """How the compiler's reason starts when a branch on an array's value breaks its graph."""
    compiler_modules: tuple[str, ...] = ()
    """Time below a frame of these modules is spent compiling."""


@dataclass(slots=True)
class Operation:
    name: str
    kind: Literal["operator", "kernel", "primitive", "python"]
    start: float
    end: float
    """On the host. Those of a kernel are its launch's."""
    seconds: float
    """Its own, without the operations within it."""
    inputs: str = ""
    dtypes: tuple[str, ...] = ()
    via: str = ""
    kernel: str = ""
    calls: int = 1


@dataclass
class Recording:
    operations: list[Operation] = field(default_factory=list)
    busy: list[Span] = field(default_factory=list)
    """When the framework was at work, in order. The rest of the time is Python's."""


class Recorder:
    """For plain Python, which has no operations, and the defaults for the frameworks."""

    packages: tuple[str, ...] = ()
    """Time in their Python code counts as their caller's."""

    def observe(self, work: Work) -> Recording:
        """Disturbs `work` as little as it can."""
        work()
        return Recording()

    def itemise(self, work: Work) -> Recording:
        """Each operation runs when Python asks for it, even if the framework is lazy."""
        return self.observe(work)

    def dtypes_in(self, work: Work) -> set[str]:
        return {dtype for one in self.itemise(work).operations for dtype in one.dtypes}

    def facts(self, call_once: Work) -> dict[str, Any]:
        """Further fields of the profile."""
        return {}

    def save_trace(self, file: Path) -> bool:
        """Of the last `observe`. False where the framework has no trace of its own."""
        return False
