"""Layers over images of unequal size, after the segmentation benchmark of pytorch/nestedtensor."""

import enum
import functools
import math
import random
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

from ci_bench import Call, benchmark
from ci_bench.suites import parity
from ci_bench.suites.arrays import (
    BYTES,
    Dtype,
    Input,
    Integers,
    Uniform,
    arrays_of,
    make,
    require_room,
)
from ci_bench.worker.failures import KnownGap

_KERNEL = 3


@dataclass(frozen=True)
class Layer:
    apply: Callable[..., Any]
    """It takes a batch of images, then their labels if it is `labelled`, then its weights."""
    weights: Sequence[Input] = ()
    labelled: bool = False
    growth: float = 1
    """How many numbers come out for each that goes in."""
    terms: int = 1
    convolves: bool = False
    drops: float = 0
    """The share of numbers that it sets to 0, at random."""
    takes_nested: bool = False
    """Whether torch is known to have it for nested tensors, so that its lack would be news."""


def layers(channels: int) -> dict[str, Layer]:
    each = Input((channels,))
    return {
        "ReLU": Layer(lambda x: functional.relu(x), takes_nested=True),
        "InPlaceReLU": Layer(lambda x: functional.relu(x, inplace=True), takes_nested=True),
        "Conv2d": Layer(
            lambda x, weight, bias: functional.conv2d(x, weight, bias, padding=_KERNEL // 2),
            weights=[Input((channels, channels, _KERNEL, _KERNEL)), each],
            terms=channels * _KERNEL**2,
            convolves=True,
        ),
        # With stored statistics: those of a batch would differ between the ways to make it.
        "BatchNorm": Layer(
            lambda x, *statistics: functional.batch_norm(x, *statistics),
            weights=[each, Input((channels,), Uniform(0.5, 2)), each, each],
        ),
        "MaxPool": Layer(lambda x: functional.max_pool2d(x, 2), growth=1 / 4),
        "CrossEntropy": Layer(
            lambda x, labels: functional.cross_entropy(x, labels, reduction="none"),
            labelled=True,
            growth=1 / channels,
            terms=channels,
        ),
        "Dropout": Layer(lambda x: functional.dropout(x, 0.5), drops=0.5, takes_nested=True),
        "Interpolate": Layer(lambda x: functional.interpolate(x, scale_factor=2), growth=4),
    }


Columns = Sequence[Sequence[torch.Tensor]]
"""The images and, for a layer that takes them, their labels."""


class Batching(enum.Enum):
    """The three ways to give a layer images of unequal size."""

    loop = enum.auto()
    padded = enum.auto()
    nested = enum.auto()


def batched(
    way: Batching, layer: Layer, columns: Columns, weights: Sequence[torch.Tensor]
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """Return what to time, and its arguments. Its result has one item for each image."""
    apply = layer.apply
    if way is Batching.loop:
        singles = [[one[None] for one in row] for row in zip(*columns, strict=True)]
        return functools.partial(_each, apply), (singles, *weights)
    if way is Batching.padded:
        return apply, (*map(_padded, columns), *weights)
    arguments = (*map(_nested, columns), *weights)
    try:
        apply(*arguments)
    except (RuntimeError, ValueError) as error:
        if "memory" in str(error).partition("\n")[0]:
            raise
        # torch words this differently for each layer, and at times as an internal error.
        lack = NotImplementedError if layer.takes_nested else KnownGap
        raise lack("torch.nested lacks this layer") from error
    return apply, arguments


def output_of(way: Batching, result: Any, image: int) -> Any:
    """Return the output for one image, with its padding if it has any."""
    return result[image][0] if way is Batching.loop else result.unbind()[image]


def _each(apply: Callable[..., Any], singles: Columns, *weights: torch.Tensor) -> list[Any]:
    return [apply(*single, *weights) for single in singles]


def _padded(images: Sequence[torch.Tensor]) -> torch.Tensor:
    height, width = (max(one.shape[axis] for one in images) for axis in (-2, -1))
    return torch.stack(
        [functional.pad(x, (0, width - x.shape[-1], 0, height - x.shape[-2])) for x in images]
    )


def _nested(images: Sequence[torch.Tensor]) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The PyTorch API of nested tensors")
        # Strided, since the jagged layout lets only one axis vary.
        return torch.nested.nested_tensor(list(images), layout=torch.strided)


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
        function, args = batched(self.batching, layer, columns, self._weights(self.device))
        # Padding is no useful work, so it counts for nothing.
        flops = 2 * numbers * layer.terms if layer.convolves else None
        size = round(numbers * bytes_for_each)
        return Call(function, args=args, check=self._check, flops=flops, bytes_moved=size)

    def _image(self, index: int, device: Any) -> list[Any]:
        """Make one image, and its labels for a layer that takes them."""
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
    """Return where dropout kept a number. Devices drop different ones, so check only the share."""
    kept = output != 0
    dropped = 1 - kept.double().mean().item()
    if abs(dropped - drops) > 0.01 + 4 / math.sqrt(kept.numel()):  # Eight standard deviations.
        raise AssertionError(f"{dropped:.0%} of the numbers were dropped instead of {drops:.0%}")
    return kept
