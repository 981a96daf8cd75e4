"""The layers, after the segmentation benchmark of pytorch/nestedtensor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch.nn import functional

from ci_bench.suites.inputs import Input, Uniform

_KERNEL = 3


@dataclass(frozen=True)
class Layer:
    apply: Callable[..., Any]
    """Takes a batch of images, then their labels if it is `labelled`, then its weights."""
    weights: Sequence[Input] = ()
    labelled: bool = False
    growth: float = 1
    """Numbers out for each number in."""
    terms: int = 1
    convolves: bool = False
    drops: float = 0
    """The share of numbers that it sets to 0, at random."""


def layers(channels: int) -> dict[str, Layer]:
    each = Input((channels,))
    return {
        "ReLU": Layer(lambda x: functional.relu(x)),
        "InPlaceReLU": Layer(lambda x: functional.relu(x, inplace=True)),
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
        "Dropout": Layer(lambda x: functional.dropout(x, 0.5), drops=0.5),
        "Interpolate": Layer(lambda x: functional.interpolate(x, scale_factor=2), growth=4),
    }
