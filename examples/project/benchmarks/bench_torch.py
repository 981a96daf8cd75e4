import torch
from tinyformer import torch_layers

from ci_bench import Call, benchmark


@benchmark(framework="torch")
def attention(device: torch.device) -> Call:
    query, key, value = torch.randn(3, 1, 4, 512, 32, device=device)
    return Call(torch_layers.attention, args=(query, key, value))


@benchmark(framework="torch", params={"tokens": [16, 256]})
def feed_forward(device: torch.device, tokens: int) -> Call:
    x = torch.randn(tokens, 64, device=device)
    up, down = torch.randn(64, 256, device=device), torch.randn(256, 64, device=device)
    return Call(torch_layers.feed_forward, args=(x, up, down))


@benchmark(framework="torch")
def rms_norm(device: torch.device) -> Call:
    x, weight = torch.randn(256, 64, device=device), torch.ones(64, device=device)
    return Call(torch_layers.rms_norm, args=(x, weight))
