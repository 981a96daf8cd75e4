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
"""These name the entries of a profile that are no single function. `WHOLE_GRAPH` is what MLX built
out of sight: a backward pass, or a compiled function.
"""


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
    """Both are times on the host. For a kernel, they are those of its launch."""
    seconds: float
    """Its own time, without that of the operations within it."""
    inputs: str = ""
    dtypes: tuple[str, ...] = ()
    via: str = ""
    kernel: str = ""
    calls: int = 1
    shapes: str = ""
    """The part of `inputs` that is not dtypes."""


@dataclass
class Recording:
    operations: list[Operation] = field(default_factory=list)
    busy: list[Span] = field(default_factory=list)
    """When the framework was at work, in order. The rest of the time is Python's."""


class Recorder:
    """Records a framework's operations. The defaults suit plain Python, which has none."""

    packages: tuple[str, ...] = ()
    """Time in their Python code counts as their caller's."""

    def observe(self, work: Work) -> Recording:
        """Record `work`, disturbing it as little as possible."""
        work()
        return Recording()

    def itemise(self, work: Work) -> Recording:
        """Record `work` with each operation run when Python asks for it, even if it is lazy."""
        return self.observe(work)

    def dtypes_in(self, work: Work) -> set[str]:
        return {dtype for one in self.itemise(work).operations for dtype in one.dtypes}

    def facts(self, call_once: Work) -> dict[str, Any]:
        """Return further fields for the profile."""
        return {}

    def save_trace(self, file: Path) -> bool:
        """Save the trace of the last `observe`. Return False if the framework makes none."""
        return False
