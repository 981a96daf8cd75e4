"""What the suites need of a framework."""

import importlib
import math
from collections.abc import Sequence
from typing import Any, Literal, Protocol, cast

from ci_bench.suites.inputs import POOL_LENGTH, Input, Integers, Uniform
from ci_bench.worker.devices.memory import available_host_bytes

Product = Literal["matmul", "convolution"]


class Arrays(Protocol):
    """The modules `torch_arrays` and `mlx_arrays`."""

    package: Any

    def repeated_pool(
        self, numbers: Uniform | Integers, seed: int, times: int, dtype: str, device: Any
    ) -> Any: ...

    def take(self, array: Any, positions: Sequence[int], axis: int) -> Any: ...

    def to_torch(self, array: Any) -> Any:
        """On the CPU."""

    def uses_tf32(self, device: Any, product: Product) -> bool: ...

    def uses_host_memory(self, device: Any) -> bool: ...


def arrays_of(framework: str) -> Arrays:
    """Imports that framework alone."""
    return cast(Arrays, importlib.import_module(f"{__package__}.{framework}_arrays"))


def make(arrays: Arrays, spec: Input, seed: int, floats: str, device: Any) -> Any:
    count = math.prod(spec.shape)
    # Indices are the same wherever they come, so that `picked_by` agrees with its input.
    seed = 0 if isinstance(spec.numbers, Integers) else seed + 1
    times = math.ceil(count / POOL_LENGTH)
    flat = arrays.repeated_pool(spec.numbers, seed, times, spec.dtype(floats), device)
    made = flat[:count].reshape(spec.shape)
    return made[make(arrays, spec.picked_by, seed, floats, device)] if spec.picked_by else made


def require_room(arrays: Arrays, device: Any, needed: int) -> None:
    """A GPU with memory of its own raises by itself. Linux would kill, and a Mac would swap."""
    if arrays.uses_host_memory(device) and needed > (available := available_host_bytes()):
        raise MemoryError(
            f"the inputs and the output take {needed / 2**30:,.1f} GiB, "
            f"and {available / 2**30:,.1f} GiB is available"
        )
