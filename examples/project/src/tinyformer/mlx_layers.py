"""The layers, in MLX."""

import mlx.core as mx


def feed_forward(x: mx.array, up: mx.array, down: mx.array) -> mx.array:
    hidden = x @ up
    return (hidden * mx.sigmoid(hidden)) @ down


def rms_norm(x: mx.array, weight: mx.array) -> mx.array:
    return mx.fast.rms_norm(x, weight, eps=1e-6)
