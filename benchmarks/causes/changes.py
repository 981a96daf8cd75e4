"""Changes to the project: bad ones with their true cause, and refactors that do no harm."""

from dataclasses import dataclass

TORCH, MLX, BATCHING = "torch_models.py", "mlx_models.py", "batching.py"


@dataclass(frozen=True)
class Change:
    name: str
    benchmark: str
    file: str
    old: str
    new: str
    backend: str = "cpu"
    diagnosis: str | None = None
    """The usual cause that the sentence must open with, or None if it must open with none."""
    first: str = ".*"
    """A pattern for the name of the largest cause."""


_ATTENTION = "mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)"
_SIMILARITY = "similarity = queries @ keys.T"
_GATE = "y = y * y + x"
_MIXING = "x = x + mx.tanh(layer(x))"

BAD = [
    Change(
        "a stray .contiguous()",
        *("retrieval", TORCH, _SIMILARITY, "similarity = queries @ keys.T.contiguous()"),
        diagnosis="copy",
        first="aten::copy_",
    ),
    Change(
        "float64 creeping in",
        *("gating", TORCH, _GATE, "y = y * y * torch.ones(x.shape[-1], dtype=torch.float64) + x"),
        diagnosis="dtype change",
    ),
    Change(
        "hand-written attention",
        *("block", TORCH, _ATTENTION),
        "scores = q @ k.transpose(-1, -2) / q.shape[-1] ** 0.5\n"
        "        future = torch.ones(length, length, device=x.device).triu(1).bool()\n"
        "        mixed = scores.masked_fill(future, -torch.inf).softmax(-1) @ v",
        diagnosis="lost fused kernel",
    ),
    Change(
        "a Python loop over the batch",
        *("scoring", TORCH, "return model(rows)", "return torch.stack([model(r) for r in rows])"),
        diagnosis="python loop",
    ),
    Change(
        "a dropped no_grad", *("scoring", TORCH, "@torch.no_grad()\n", ""), diagnosis="autograd"
    ),
    Change(
        "a graph break",
        *("gating", TORCH, _GATE),
        f'if y.isnan().any():\n        raise ValueError("the gate gave NaN")\n    {_GATE}',
        backend="cpu_compile",
        diagnosis="graph break",
    ),
    Change(
        "a cache that is concatenated",
        *("decoding", TORCH, "keys = cache[:, : position + 1]"),
        "keys = torch.cat([cache[:, :position], token.unsqueeze(1)], dim=1)",
        diagnosis="copy",
        first="aten::cat",
    ),
    Change(
        "hand-written layer norm",
        *("block", TORCH, "hidden = F.gelu(self.up(self.norm(x)))"),
        "spread = (x.var(-1, keepdim=True, unbiased=False) + 1e-5).sqrt()\n"
        "        normed = (x - x.mean(-1, keepdim=True)) / spread\n"
        "        hidden = F.gelu(self.up(normed * self.norm.weight + self.norm.bias))",
        diagnosis="lost fused kernel",
    ),
    Change(
        "a sort for a maximum",
        *("retrieval", TORCH, "similarity.amax(dim=1)", "similarity.sort(dim=1).values[:, -1]"),
        first="aten::sort",
    ),
    Change(
        "a deep copy for each example",
        *("collating", BATCHING, "    ids = ["),
        "    import copy\n\n    settings = copy.deepcopy(settings)\n    ids = [",
        first="copy.deepcopy",
    ),
    Change(
        "a check of every gradient",
        *("training", TORCH, "    return loss.detach()"),
        "    for weight in model.parameters():\n"
        "        assert weight.grad.abs().median() < 1e3\n"
        "    return loss.detach()",
        first="aten::median",
    ),
    Change(
        "MLX: an eval in every layer",
        *("mlx_mixer", MLX, _MIXING, f"{_MIXING}\n            mx.eval(x)"),
        backend="mlx_cpu",
        diagnosis="synchronisation",
    ),
    Change(
        "MLX: a stray contiguous",
        *("mlx_pooling", MLX, "tokens.transpose(0, 2, 1)"),
        "mx.contiguous(tokens.transpose(0, 2, 1))",
        backend="mlx_cpu",
        diagnosis="copy",
        first="Contiguous",
    ),
    Change(
        "MLX: a product in the wrong order",
        *("mlx_low_rank", MLX, "(x @ down) @ up", "x @ (down @ up)"),
        backend="mlx_cpu",
        first="Matmul",
    ),
    Change(
        "MLX: a Python loop over the batch",
        *("mlx_mixer", MLX, _MIXING, "x = x + mx.stack([mx.tanh(layer(row)) for row in x])"),
        backend="mlx_cpu",
        diagnosis="python loop",
    ),
    Change(
        "MLX: a round trip through float64",
        *("mlx_standardising", MLX, "centred = x - x.mean(axis=0)"),
        "wide = x.astype(mx.float64)\n    centred = (wide - wide.mean(axis=0)).astype(x.dtype)",
        backend="mlx_cpu",
        diagnosis="dtype change",
    ),
]

HARMLESS = [
    Change(
        "a renamed variable",
        *(
            "block",
            TORCH,
            "hidden = F.gelu(self.up(self.norm(x)))\n        return x + self.down(hidden)",
        ),
        "wide = F.gelu(self.up(self.norm(x)))\n        return x + self.down(wide)",
    ),
    Change(
        "flatten for reshape",
        *("block", TORCH, ".reshape(batch, length, width)", ".flatten(2)"),
    ),
    Change(
        "a reordered sum",
        *("convolutions", TORCH, "features.mean(dim=(2, 3))"),
        "features.flatten(2).sum(dim=2) * (1 / features[0, 0].numel())",
    ),
    Change(
        "F.linear for a product",
        *("retrieval", TORCH, _SIMILARITY, "similarity = F.linear(queries, keys)"),
    ),
    Change(
        "narrow for a slice",
        *("decoding", TORCH, "cache[:, : position + 1]", "cache.narrow(1, 0, position + 1)"),
    ),
    Change("swapped operands", *("gating", TORCH, _GATE, "y = x + y * y")),
    Change(
        "swapped operands, compiled",
        *("gating", TORCH, _GATE, "y = x + y * y"),
        backend="cpu_compile",
    ),
    Change(
        "an extracted function",
        *("training", TORCH, "def training_step(model, inputs, targets):\n    model.zero_grad()"),
        "def clear(model):\n    model.zero_grad(set_to_none=True)\n\n\n"
        "def training_step(model, inputs, targets):\n    clear(model)",
    ),
    Change(
        "a docstring, and map for a generator",
        *("collating", BATCHING, "    longest = max(len(words) for words in examples)"),
        '    """Pads to the longest."""\n    longest = max(map(len, examples))',
    ),
    Change(
        "MLX: swapped operands",
        *("mlx_mixer", MLX, _MIXING, "x = mx.tanh(layer(x)) + x"),
        backend="mlx_cpu",
    ),
    Change(
        "MLX: swapaxes for transpose",
        *("mlx_pooling", MLX, "tokens.transpose(0, 2, 1)", "tokens.swapaxes(1, 2)"),
        backend="mlx_cpu",
    ),
    Change(
        "MLX: a mean as a sum",
        *("mlx_standardising", MLX, "x - x.mean(axis=0)", "x - x.sum(axis=0) / len(x)"),
        backend="mlx_cpu",
    ),
]
