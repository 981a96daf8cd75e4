"""The ops that cases are made of. Tune on one pool, and take figures from the other."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Op:
    name: str
    call: str
    """Source text, in terms of the inputs `a`, `b` and `c`."""
    inputs: tuple[str, ...]
    """Source text, in terms of the size `n`."""
    smallest: int
    largest: int
    """Takes 50 to 300 µs on one thread, so that the longest calls are near 5 ms."""


ROWS = "randn(n, 64)"
VECTOR = "randn(n)"
SQUARE = "randn(n, n)"

POOLS: dict[tuple[str, str], tuple[Op, ...]] = {
    ("torch", "tuning"): (
        Op("add", "torch.add(a, b)", (VECTOR, VECTOR), 16, 300_000),
        Op("relu", "torch.relu(a)", (VECTOR,), 16, 500_000),
        Op("sum", "torch.sum(a)", (VECTOR,), 16, 900_000),
        Op("gelu", "F.gelu(a)", (VECTOR,), 64, 200_000),
        Op("mm", "torch.mm(a, b)", (SQUARE, SQUARE), 4, 192),
        Op("softmax", "torch.softmax(a, -1)", (ROWS,), 1, 2000),
        Op("layer_norm", "F.layer_norm(a, (64,))", (ROWS,), 1, 2000),
        Op("cat", "torch.cat((a, b))", (ROWS, ROWS), 1, 3000),
        Op("conv2d", "F.conv2d(a, b)", ("randn(1, 8, n, n)", "randn(8, 8, 3, 3)"), 4, 48),
        Op("sort", "torch.sort(a)", (ROWS,), 1, 80),
    ),
    ("torch", "held-out"): (
        Op("mul", "torch.mul(a, b)", (VECTOR, VECTOR), 16, 300_000),
        Op("silu", "F.silu(a)", (VECTOR,), 16, 200_000),
        Op("dot", "torch.dot(a, b)", (VECTOR, VECTOR), 16, 450_000),
        Op("cumsum", "torch.cumsum(a, -1)", (ROWS,), 1, 2000),
        Op("bmm", "torch.bmm(a, b)", ("randn(4, n, n)",) * 2, 4, 120),
        Op("group_norm", "F.group_norm(a, 4)", ("randn(2, 16, n)",), 4, 8000),
        Op("transpose", "a.t().contiguous()", (ROWS,), 2, 2000),
        Op("topk", "torch.topk(a, 4)", (ROWS,), 1, 300),
        Op("avg_pool2d", "F.avg_pool2d(a, 2)", ("randn(1, 8, n, n)",), 4, 96),
        Op(
            "attention",
            "F.scaled_dot_product_attention(a, b, c)",
            ("randn(1, 4, n, 32)",) * 3,
            2,
            96,
        ),
    ),
    ("mlx", "tuning"): (
        Op("add", "mx.add(a, b)", (VECTOR, VECTOR), 16, 200_000),
        Op("exp", "mx.exp(a)", (VECTOR,), 16, 20_000),
        Op("sum", "mx.sum(a, axis=-1)", (ROWS,), 1, 2000),
        Op("matmul", "mx.matmul(a, b)", (SQUARE, SQUARE), 4, 64),
        Op("softmax", "mx.softmax(a, axis=-1)", (ROWS,), 1, 200),
    ),
    ("mlx", "held-out"): (
        Op("multiply", "mx.multiply(a, b)", (VECTOR, VECTOR), 16, 200_000),
        Op("tanh", "mx.tanh(a)", (VECTOR,), 16, 8000),
        Op("cumsum", "mx.cumsum(a, axis=-1)", (ROWS,), 1, 2000),
        Op("rms_norm", "mx.fast.rms_norm(a, None, 1e-6)", (ROWS,), 1, 500),
        Op("argmax", "mx.argmax(a, axis=-1)", (ROWS,), 1, 1500),
    ),
}

# By their bytes and operations, these should keep a large GPU busy for about 100 µs or more.
_LARGEST_ON_A_GPU = {
    **dict.fromkeys(["add", "relu", "sum", "gelu", "mul", "silu", "dot"], 2**25),
    **dict.fromkeys(["softmax", "layer_norm", "cat", "cumsum", "transpose"], 2**18),
    **dict.fromkeys(["sort", "topk"], 2**14),
    **dict.fromkeys(["mm", "avg_pool2d"], 1536),
    **dict.fromkeys(["conv2d", "bmm"], 768),
    "group_norm": 2**16,
    "attention": 2048,
}


def sized_for_a_gpu(pool: tuple[Op, ...]) -> tuple[Op, ...]:
    """The smallest sizes stay, so some cases are bound by their launches and some by kernels."""
    return tuple(replace(op, largest=_LARGEST_ON_A_GPU[op.name]) for op in pool)
