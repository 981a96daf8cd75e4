"""Three ways to give a layer images of unequal size."""

import enum
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

Columns = Sequence[Sequence[torch.Tensor]]
"""The images and, for a layer that takes them, their labels."""


class Batching(enum.Enum):
    loop = enum.auto()
    padded = enum.auto()
    nested = enum.auto()


def batched(
    way: Batching, apply: Callable[..., Any], columns: Columns, weights: Sequence[torch.Tensor]
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """What to time, and its arguments. The result has one item for each image."""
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
        raise NotImplementedError("torch.nested lacks this layer") from error
    return apply, arguments


def output_of(way: Batching, result: Any, image: int) -> Any:
    """With its padding, if it has any."""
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
