"""How an operation is described."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ci_bench.suites.arrays import Product
from ci_bench.suites.inputs import Input


@dataclass(frozen=True)
class Work:
    """One case. `torch` and `mlx` are each called with that package, and then the inputs."""

    inputs: Sequence[Input]
    _: KW_ONLY
    torch: Callable[..., Any]
    mlx: Callable[..., Any]
    outputs: int | None = None
    """How many numbers come out, if not as many as the first input holds."""
    terms: int = 1
    """How many numbers are summed into each of them."""
    product: Product | None = None
    flops: int | None = None


Describe = Callable[..., Work]
Grid = Mapping[str, Any]
"""A value or a list of values for each parameter. All but `axis` are lengths or shapes."""

OPERATIONS: dict[str, tuple[Describe, Sequence[Grid]]] = {}


def operation(name: str, *grids: Grid) -> Callable[[Describe], Describe]:
    """The function is given one case of a grid, with its shapes as tuples."""

    def register(describe: Describe) -> Describe:
        OPERATIONS[name] = describe, grids
        return describe

    return register
