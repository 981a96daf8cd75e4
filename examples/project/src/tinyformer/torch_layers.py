"""The layers, in torch."""

import torch
from torch.nn import functional


def attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """Causal attention over inputs shaped (batch, heads, length, width)."""
    return functional.scaled_dot_product_attention(query, key, value, is_causal=True)


def feed_forward(x: torch.Tensor, up: torch.Tensor, down: torch.Tensor) -> torch.Tensor:
    return functional.silu(x @ up) @ down


def rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x * torch.rsqrt(x.square().mean(dim=-1, keepdim=True) + 1e-6) * weight
