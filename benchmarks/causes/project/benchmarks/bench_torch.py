import batching
import torch
import torch_models as models

from ci_bench import Call, benchmark

torch.set_num_threads(1)


@benchmark(framework="torch")
def block(device):
    model, x = models.Block().to(device).requires_grad_(False), torch.randn(2, 256, 64).to(device)
    return lambda: model(x)


@benchmark(framework="torch")
def scoring(device):
    model, rows = models.Scorer().to(device), torch.randn(32, 32).to(device)
    return lambda: models.score(model, rows)


@benchmark(framework="torch")
def convolutions(device):
    model = models.Convolutions().to(device).requires_grad_(False)
    images = torch.randn(4, 3, 48, 48).to(device)
    return lambda: model(images)


@benchmark(framework="torch")
def retrieval(device):
    queries, keys = torch.randn(8, 128).to(device), torch.randn(4096, 128).to(device)
    return lambda: models.nearest(queries, keys)


@benchmark(framework="torch")
def decoding(device):
    cache, token = torch.randn(8, 1024, 64).to(device), torch.randn(8, 64).to(device)
    return lambda: models.decode_step(cache, 700, token)


@benchmark(framework="torch")
def gating(device):
    inputs = tuple(torch.randn(2, 256, 512).to(device))
    return Call(models.gated_residual, args=inputs)


@benchmark(framework="torch")
def training(device):
    model, batch = models.Scorer(128).to(device), torch.randn(2, 64, 128).to(device)
    return lambda: models.training_step(model, *batch)


@benchmark(framework="torch")
def collating(device):
    vocabulary = {f"word{number}": number for number in range(200)}
    examples = [[f"word{(row * at) % 250}" for at in range(20 + row)] for row in range(32)]
    settings = {"unknown": 1, "padding": 0, "special": [f"<extra{n}>" for n in range(20)]}
    return lambda: batching.collate(examples, vocabulary, settings)
