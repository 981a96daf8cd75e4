"""Making a benchmark of each layer."""

import functools
import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from ci_bench import Call, benchmark
from ci_bench.suites import parity
from ci_bench.suites.arrays import arrays_of, make, require_room
from ci_bench.suites.inputs import BYTES, Dtype, Input, Integers
from ci_bench.suites.layers.batching import Batching, batched, output_of
from ci_bench.suites.layers.layers import Layer, layers

_ARRAYS = arrays_of("torch")
_SHORTEST_SIDE = 2
_POOLS = 4


def declare(sizes: Mapping[str, list[int]]) -> None:
    params: dict[str, list[Any]] = {"batching": list(Batching), **sizes}
    params |= {"seed": [0], "dtype": [Dtype.float32]}
    for name in layers(channels=1):
        benchmark(framework="torch", name=name, params=params)(functools.partial(_prepare, name))


def _prepare(
    name: str, device: torch.device, batching: Batching, dtype: Dtype, **numbers: int
) -> Call:
    if min(numbers[one] for one in "NCHW") < 1:
        raise ValueError("N, C, H and W must be at least 1")
    chance = random.Random(numbers["seed"])

    def side(mean: int) -> int:
        return max(_SHORTEST_SIDE, round(chance.gauss(mean, numbers["spread"])))

    shapes = [(numbers["C"], side(numbers["H"]), side(numbers["W"])) for _ in range(numbers["N"])]
    return _Case(layers(numbers["C"])[name], batching, shapes, dtype.name, device).call()


@dataclass(frozen=True)
class _Case:
    layer: Layer
    batching: Batching
    shapes: list[tuple[int, int, int]]
    dtype: str
    device: torch.device

    def call(self) -> Call:
        layer, numbers = self.layer, sum(map(math.prod, self.shapes))
        bytes_for_each = BYTES[self.dtype] * (1 + layer.growth)
        held = numbers
        if self.batching is Batching.padded:
            held = len(self.shapes) * math.prod(map(max, zip(*self.shapes, strict=True)))
        require_room(_ARRAYS, self.device, round(held * bytes_for_each))
        rows = (self._image(index, self.device) for index in range(len(self.shapes)))
        columns = list(zip(*rows, strict=True))
        function, args = batched(self.batching, layer.apply, columns, self._weights(self.device))
        # Padding is no useful work, so it counts for nothing.
        flops = 2 * numbers * layer.terms if layer.convolves else None
        size = round(numbers * bytes_for_each)
        return Call(function, args=args, check=self._check, flops=flops, bytes_moved=size)

    def _image(self, index: int, device: Any) -> list[Any]:
        """With its labels, for a layer that takes them."""
        shape = self.shapes[index]
        labels = [Input(shape[1:], Integers(below=shape[0]))] if self.layer.labelled else []
        specs = [Input(shape), *labels]
        return [make(_ARRAYS, one, index % _POOLS, self.dtype, device) for one in specs]

    def _weights(self, device: Any) -> list[Any]:
        specs = enumerate(self.layer.weights, _POOLS)
        return [make(_ARRAYS, one, seed, self.dtype, device) for seed, one in specs]

    def _check(self, result: Any) -> None:
        layer, sizes = self.layer, list(map(math.prod, self.shapes))
        # Comparing holds a few copies of one image and its output, in float64.
        parity.require_reference(round(32 * max(sizes) * (1 + layer.growth)))
        tf32 = layer.convolves and _ARRAYS.uses_tf32(self.device, "convolution")
        allowed = parity.tolerance(self.dtype, layer.terms, product=layer.convolves, tf32=tf32)
        for index in parity.positions_to_check(len(sizes), sum(sizes)):
            image, *others = (
                one.double() if one.is_floating_point() else one
                for one in (
                    *(one[None] for one in self._image(index, "cpu")),
                    *self._weights("cpu"),
                )
            )
            exact = image[0] / (1 - layer.drops) if layer.drops else layer.apply(image, *others)[0]
            output = output_of(self.batching, result, index).cpu()
            if self.batching is Batching.padded:
                output = output[..., : exact.shape[-2], : exact.shape[-1]]
            if layer.drops:
                exact = exact * _kept(output, layer.drops)
            parity.assert_matches(output, exact, self.dtype, allowed)


def _kept(output: torch.Tensor, drops: float) -> torch.Tensor:
    """Each device drops other numbers, so only their share can be checked."""
    kept = output != 0
    dropped = 1 - kept.double().mean().item()
    if abs(dropped - drops) > 0.01 + 4 / math.sqrt(kept.numel()):  # Eight standard deviations.
        raise AssertionError(f"{dropped:.0%} of the numbers were dropped instead of {drops:.0%}")
    return kept
