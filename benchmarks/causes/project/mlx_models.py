import mlx.core as mx
from mlx import nn


class Mixer(nn.Module):
    def __init__(self, width=16, depth=4):
        super().__init__()
        self.layers = [nn.Linear(width, width) for _ in range(depth)]

    def __call__(self, x):
        for layer in self.layers:
            x = x + mx.tanh(layer(x))
        return x


def pool(tokens, weights):
    columns = tokens.transpose(0, 2, 1)
    return columns.sum(axis=-1) * weights


def project(x, down, up):
    return (x @ down) @ up


def standardise(x):
    centred = x - x.mean(axis=0)
    return centred * mx.rsqrt((centred * centred).mean(axis=0) + 1e-5)
