"""The library after the pull request. Each function but the last has gained one fault."""

import torch
import torch.nn.functional as F
from torch import Tensor


def lookup(table: Tensor, tokens: Tensor) -> Tensor:
    return table[tokens + 1]  # The last token is now out of range.


def workspace(x: Tensor) -> Tensor:
    return x.new_empty(x.numel() ** 3).zero_()  # No machine has that much memory.


def decay(x: Tensor) -> Tensor:
    for _ in range(20):
        x = x * 0.99
        if x[0].item() < 0:  # The host now waits for the device in every step.
            break
    return x


def attend(q: Tensor) -> Tensor:
    scores = q @ q.transpose(-2, -1) / q.shape[-1] ** 0.5  # This was one fused kernel.
    return torch.softmax(scores, -1) @ q


def project(x: Tensor, statistics: Tensor, stream: torch.cuda.Stream) -> Tensor:
    with torch.cuda.stream(stream):  # Nothing joins this stream.
        torch.mm(x, x.T, out=statistics)
    return x @ x


def step(x: Tensor, buffer: Tensor) -> Tensor:
    rows = len(x) * 3 // 4  # The same kernel has half as much again to do.
    torch.sin(x[:rows], out=buffer[:rows])
    return buffer[0]


def normalise(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])
