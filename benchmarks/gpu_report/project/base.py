"""The library before the pull request."""

import torch
import torch.nn.functional as F
from torch import Tensor


def lookup(table: Tensor, tokens: Tensor) -> Tensor:
    return table[tokens]


def workspace(x: Tensor) -> Tensor:
    return x.new_empty(x.numel()).zero_()


def decay(x: Tensor) -> Tensor:
    for _ in range(20):
        x = x * 0.99
    return x


def attend(q: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, q, q)


def project(x: Tensor, statistics: Tensor, stream: torch.cuda.Stream) -> Tensor:
    return x @ x


def step(x: Tensor, buffer: Tensor) -> Tensor:
    rows = len(x) // 2
    torch.sin(x[:rows], out=buffer[:rows])
    return buffer[0]


def normalise(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])
