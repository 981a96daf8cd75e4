"""Making a torch and an MLX benchmark of each operation."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ci_bench import Call, benchmark
from ci_bench.suites import parity
from ci_bench.suites.arrays import BYTES, Dtype, arrays_of, make, parse_shape, require_room
from ci_bench.suites.ops.operations import OPERATIONS, Describe, Grid, Work

Resize = Callable[[int], int]


def declare(resize: Resize) -> None:
    """Declare every operation in both frameworks, with `resize` applied to every length."""
    for name, (describe, grids) in OPERATIONS.items():
        for framework in ("torch", "mlx"):
            prepare = functools.partial(_prepare, describe, framework)
            for grid in grids:
                params = _resized(grid, resize) | {"dtype": [Dtype.float32]}
                benchmark(framework=framework, name=name, params=params)(prepare)


def _resized(grid: Grid, resize: Resize) -> dict[str, list[Any]]:
    def one(written: str | int) -> str | int:
        lengths = [resize(length) for length in parse_shape(written)]
        return lengths[0] if len(lengths) == 1 else "x".join(map(str, lengths))

    listed = {name: given if isinstance(given, list) else [given] for name, given in grid.items()}
    return {
        name: values if name == "axis" else list(map(one, values))
        for name, values in listed.items()
    }


def _prepare(describe: Describe, framework: str, device: Any, dtype: Dtype, **params: Any) -> Call:
    parsed = {name: one if name == "axis" else parse_shape(one) for name, one in params.items()}
    return _Case(describe(**parsed), dtype.name, framework, device).call()


@dataclass(frozen=True)
class _Case:
    work: Work
    dtype: str
    framework: str
    device: Any

    @property
    def _outputs(self) -> int:
        return self.work.inputs[0].count if self.work.outputs is None else self.work.outputs

    def call(self) -> Call:
        work, arrays = self.work, arrays_of(self.framework)
        size = sum(one.size_in_bytes(self.dtype) for one in work.inputs)
        size += self._outputs * BYTES[self.dtype]
        require_room(arrays, self.device, size)
        inputs = (
            make(arrays, one, seed, self.dtype, self.device) for seed, one in enumerate(work.inputs)
        )
        return Call(
            functools.partial(getattr(work, self.framework), arrays.package),
            args=tuple(inputs),
            check=self._check,
            flops=work.flops,
            bytes_moved=size,
        )

    def _check(self, result: Any) -> None:
        work, arrays = self.work, arrays_of(self.framework)
        # Each input is made whole, and one with no batch axis is then widened whole.
        parity.require_reference(
            sum(one.count * (BYTES[self.dtype] + 8 * (one.batch is None)) for one in work.inputs)
        )
        positions: list[int] = []
        if batched := next((one for one in work.inputs if one.batch is not None), None):
            axis = batched.batch or 0
            length = batched.shape[axis]
            if not result.ndim or result.shape[axis] != length:
                raise AssertionError(f"the result has the wrong shape, {tuple(result.shape)}")
            positions = parity.positions_to_check(length, max(batched.count, self._outputs))
            result = arrays.take(result, positions, axis)
        tf32 = bool(work.product and arrays.uses_tf32(self.device, work.product))
        allowed = parity.tolerance(self.dtype, work.terms, product=bool(work.product), tf32=tf32)
        parity.assert_matches(arrays.to_torch(result), self._exact(positions), self.dtype, allowed)

    def _exact(self, positions: list[int]) -> Any:
        """Compute the reference from new inputs, so that a device which spoils its own fails."""
        reference, inputs = arrays_of("torch"), []
        for seed, one in enumerate(self.work.inputs):
            made = make(reference, one, seed, self.dtype, "cpu")
            if one.batch is not None:
                made = reference.take(made, positions, one.batch)
            inputs.append(made.double() if made.is_floating_point() else made)
        return self.work.torch(reference.package, *inputs)
