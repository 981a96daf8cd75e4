"""A small residual classifier and its training step."""

import mlx.core as mx
from mlx import nn, optimizers


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(width)
        self.up = nn.Linear(width, 2 * width)
        self.down = nn.Linear(2 * width, width)

    def __call__(self, x: mx.array) -> mx.array:
        return x + self.down(mx.tanh(self.up(self.norm(x))))


class Classifier(nn.Module):
    def __init__(self, width: int, depth: int, classes: int) -> None:
        super().__init__()
        self.blocks = [Block(width) for _ in range(depth)]
        self.head = nn.Linear(width, classes)

    def __call__(self, x: mx.array) -> mx.array:
        for block in self.blocks:
            x = block(x)
        return self.head(x)


def loss(model: Classifier, x: mx.array, labels: mx.array) -> mx.array:
    return nn.losses.cross_entropy(model(x), labels, reduction="mean")


def train_step(
    model: Classifier, optimizer: optimizers.Optimizer, x: mx.array, labels: mx.array
) -> mx.array:
    value, gradients = nn.value_and_grad(model, loss)(model, x, labels)
    optimizer.update(model, gradients)
    return value
