import torch
import torch.nn.functional as F
from torch import nn


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x):
        batch, length, width = x.shape
        q, k, v = self.qkv(x).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(mixed.transpose(1, 2).reshape(batch, length, width))


class Block(nn.Module):
    def __init__(self, width=64, heads=4):
        super().__init__()
        self.attention = Attention(width, heads)
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 2 * width)
        self.down = nn.Linear(2 * width, width)

    def forward(self, x):
        x = x + self.attention(x)
        hidden = F.gelu(self.up(self.norm(x)))
        return x + self.down(hidden)


class Scorer(nn.Module):
    def __init__(self, width=32, depth=6):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))

    def forward(self, x):
        for layer in self.layers:
            x = torch.tanh(layer(x))
        return x


@torch.no_grad()
def score(model, rows):
    return model(rows)


class Convolutions(nn.Module):
    def __init__(self, channels=16):
        super().__init__()
        self.first = nn.Conv2d(3, channels, 3, padding=1)
        self.second = nn.Conv2d(channels, channels, 1)

    def forward(self, images):
        features = F.relu(self.first(images))
        features = F.relu(self.second(features))
        return features.mean(dim=(2, 3))


def nearest(queries, keys):
    similarity = queries @ keys.T
    return similarity.amax(dim=1)


def decode_step(cache, position, token):
    cache[:, position] = token
    keys = cache[:, : position + 1]
    return (keys @ token.unsqueeze(-1)).squeeze(-1).softmax(dim=-1)


def gated_residual(x, gate):
    y = torch.sigmoid(gate) * x
    y = y * y + x
    return torch.relu(y).sum(dim=-1)


def training_step(model, inputs, targets):
    model.zero_grad()
    loss = F.mse_loss(model(inputs), targets)
    loss.backward()
    return loss.detach()
