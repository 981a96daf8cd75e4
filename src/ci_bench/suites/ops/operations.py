"""The operations, at the shapes of TristanBilot/mlx-benchmark. Add one here, and nowhere else."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from math import prod
from typing import Any

from ci_bench.suites.arrays import Input, Integers, Product, Shape, Uniform


@dataclass(frozen=True)
class Work:
    """One case. `torch` and `mlx` are each called with that package, and then the inputs."""

    inputs: Sequence[Input]
    _: KW_ONLY
    torch: Callable[..., Any]
    mlx: Callable[..., Any]
    outputs: int | None = None
    """How many numbers come out, if not as many as the first input holds."""
    terms: int = 1
    """How many numbers are summed into each of them."""
    product: Product | None = None
    flops: int | None = None


Describe = Callable[..., Work]
Grid = Mapping[str, Any]
"""A value or a list of values for each parameter. All but `axis` are lengths or shapes."""

OPERATIONS: dict[str, tuple[Describe, Sequence[Grid]]] = {}


def operation(name: str, *grids: Grid) -> Callable[[Describe], Describe]:
    """Register an operation. Its function is given one case of a grid, with shapes as tuples."""

    def register(describe: Describe) -> Describe:
        OPERATIONS[name] = describe, grids
        return describe

    return register


Function = Callable[..., Any]

_INDICES = [10, 1000, 1_000_000]
_ACTIVATIONS = {"shape": ["128x16x1024", "64x128x1024"]}
_SCATTERS = {"shape": ["64x16", "1024x32"], "indices": _INDICES}


def _across(shape: Shape, axis: int) -> Input:
    """Describe the input of an operation along `axis`."""
    batch = -1 if axis % len(shape) == 0 else 0
    return Input(shape, batch=batch if len(shape) > 1 else None)


@operation(
    "Argmax", {"shape": "64x1024x128", "axis": [0, 1, 2]}, {"shape": "64x128x1024", "axis": 2}
)
def argmax(shape: Shape, axis: int) -> Work:
    return Work(
        [_across(shape, axis)],
        torch=lambda torch, x: x.argmax(axis),
        mlx=lambda mlx, x: x.argmax(axis),
        outputs=prod(shape) // shape[axis],
    )


@operation("BCE", {"shape": [1_000_000, "100000x32", "100000x64x2", "128x100000"]})
def binary_cross_entropy(shape: Shape) -> Work:
    return Work(
        [Input(shape), Input(shape, Uniform(0, 1))],
        torch=lambda torch, x, y: torch.nn.functional.binary_cross_entropy_with_logits(x, y),
        mlx=lambda mlx, x, y: mlx.nn.losses.binary_cross_entropy(x, y, with_logits=True),
        outputs=1,
        terms=prod(shape),
    )


@operation(
    "Concat",
    {"shape": "1000000x64", "other": ["1000000x32", "1000000x128"], "axis": 1},
    {"shape": "1000000x64", "other": "1000000x64", "axis": 0},
    {"shape": "64x1000000", "other": "64x1000000", "axis": 0},
)
def concatenate(shape: Shape, other: Shape, axis: int) -> Work:
    return Work(
        [_across(shape, axis), _across(other, axis)],
        torch=lambda torch, x, y: torch.cat((x, y), axis),
        mlx=lambda mlx, x, y: mlx.core.concatenate([x, y], axis),
        outputs=prod(shape) + prod(other),
    )


def _convolution(shape: Shape, weight: Shape, torch: Function, mlx: Function) -> Work:
    """Describe a convolution. Channels come last in memory; torch gets a view with them first."""
    places = prod(side - reach + 1 for side, reach in zip(shape[1:-1], weight[1:-1], strict=True))
    outputs, terms = shape[0] * places * weight[0], prod(weight[1:])
    return Work(
        [Input(shape, batch=0), Input(weight)],
        torch=lambda package, x, w: torch(package, x.movedim(-1, 1), w.movedim(-1, 1)).movedim(
            1, -1
        ),
        mlx=mlx,
        outputs=outputs,
        terms=terms,
        product="convolution",
        flops=2 * outputs * terms,
    )


@operation(
    "Conv1d",
    {"shape": "100x256x3", "weight": "8x3x3"},
    {"shape": "100x256x256", "weight": "8x3x256"},
    {"shape": "16x1000x80", "weight": "128x11x80"},
    {"shape": "16x1000x3", "weight": "128x11x3"},
)
def conv1d(shape: Shape, weight: Shape) -> Work:
    return _convolution(
        shape,
        weight,
        torch=lambda torch, x, w: torch.conv1d(x, w),
        mlx=lambda mlx, x, w: mlx.core.conv1d(x, w),
    )


@operation(
    "Conv2d",
    {"shape": ["100x256x256x3", "100x28x28x3", "1000x28x28x3"], "weight": "8x3x3x3"},
    {"shape": "10x256x256x12", "weight": "8x3x3x12"},
    {"shape": "1x256x256x128", "weight": "8x3x3x128"},
)
def conv2d(shape: Shape, weight: Shape) -> Work:
    return _convolution(
        shape,
        weight,
        torch=lambda torch, x, w: torch.conv2d(x, w),
        mlx=lambda mlx, x, w: mlx.core.conv2d(x, w),
    )


@operation("Gather", {"shape": ["64x256", "1024x32"], "indices": _INDICES})
def gather(shape: Shape, indices: Shape) -> Work:
    return Work(
        [Input(shape), Input(indices, Integers(below=shape[0]), batch=0)],
        torch=lambda torch, table, rows: table.index_select(0, rows),
        mlx=lambda mlx, table, rows: mlx.core.take(table, rows, 0),
        outputs=prod(indices) * prod(shape[1:]),
    )


@operation("LayerNorm", {"shape": ["64x128x1024", "128x64x1024"]})
def layer_norm(shape: Shape) -> Work:
    last = shape[-1:]
    return Work(
        [_across(shape, -1), Input(last), Input(last)],
        torch=lambda torch, x, w, b: torch.nn.functional.layer_norm(x, last, w, b, 1e-5),
        mlx=lambda mlx, x, w, b: mlx.core.fast.layer_norm(x, w, b, 1e-5),
        terms=shape[-1],
    )


@operation("LeakyReLU", _ACTIVATIONS)
def leaky_relu(shape: Shape) -> Work:
    return Work(
        [Input(shape, batch=0)],
        torch=lambda torch, x: torch.nn.functional.leaky_relu(x),
        mlx=lambda mlx, x: mlx.nn.leaky_relu(x),
    )


@operation(
    "Linear",
    *({"shape": f"100x1024x{k}", "weight": f"{k}x1024"} for k in (32, 64, 256, 512)),
    {"shape": "100x1x51200", "weight": "51200x1"},
)
def linear(shape: Shape, weight: Shape) -> Work:
    outputs = prod(shape[:-1]) * weight[-1]
    return Work(
        [_across(shape, -1), Input(weight), Input(weight[-1:])],
        torch=lambda torch, x, w, b: torch.nn.functional.linear(x, w.t(), b),
        mlx=lambda mlx, x, w, b: mlx.core.addmm(b, x, w),
        outputs=outputs,
        terms=shape[-1],
        product="matmul",
        flops=2 * outputs * shape[-1],
    )


@operation(
    "MatMul",
    {"shape": "32x1x1000", "other": "32x1000x128"},
    {"shape": "1000x64x256", "other": "256x32"},
    {"shape": "1000x64x1024", "other": "1000x1024x32"},
    {"shape": "1000x1024x64", "other": "1000x64x256"},
    {"shape": "64x1000000", "other": "1000000x32"},
    {"shape": "1000000x64", "other": "64x1024"},
)
def matmul(shape: Shape, other: Shape) -> Work:
    if len(shape) < 2 or (len(other) != 2 and other[:-2] != shape[:-2]):
        raise ValueError("MatMul takes matrices, by one matrix or by a batch of the same shape")
    outputs = prod(shape[:-1]) * other[-1]
    return Work(
        [Input(shape, batch=0), Input(other, batch=0 if len(other) > 2 else None)],
        torch=lambda torch, x, y: x @ y,
        mlx=lambda mlx, x, y: x @ y,
        outputs=outputs,
        terms=shape[-1],
        product="matmul",
        flops=2 * outputs * shape[-1],
    )


@operation("PReLU", _ACTIVATIONS)
def prelu(shape: Shape) -> Work:
    return Work(
        [Input(shape, batch=0), Input((1,), Uniform(0.2, 0.3))],
        torch=lambda torch, x, slope: torch.nn.functional.prelu(x, slope),
        mlx=lambda mlx, x, slope: mlx.nn.prelu(x, slope),
    )


@operation("ReLU", _ACTIVATIONS)
def relu(shape: Shape) -> Work:
    return Work(
        [Input(shape, batch=0)],
        torch=lambda torch, x: torch.relu(x),
        mlx=lambda mlx, x: mlx.nn.relu(x),
    )


@operation(
    "ScaledDotProductAttention", {"shape": ["64x8x16x1024", "64x16x16x1024"], "keys": [16, 64]}
)
def attention(shape: Shape, keys: Shape) -> Work:
    memory = Input((*shape[:-2], *keys, shape[-1]), batch=0)
    scale = shape[-1] ** -0.5
    return Work(
        # Small queries, since a backend may round the scores to the dtype before the softmax.
        [Input(shape, Uniform(-1, 1), batch=0), memory, memory],
        torch=lambda torch, q, k, v: torch.nn.functional.scaled_dot_product_attention(q, k, v),
        mlx=lambda mlx, q, k, v: mlx.core.fast.scaled_dot_product_attention(q, k, v, scale=scale),
        terms=shape[-1],
        product="matmul",
        flops=4 * prod(shape) * prod(keys),
    )


def _rows_into(shape: Shape, indices: Shape) -> tuple[Input, Input, Input]:
    """Describe a table, which of its rows to change, and a row of values for each."""
    if len(shape) != 2:
        raise ValueError("a scatter takes a table of two axes, such as 64x16")
    values = Input((*indices, shape[1]), batch=-1)
    return Input(shape, batch=-1), Input(indices, Integers(below=shape[0])), values


def _with_rows_set(mlx: Any, table: Any, rows: Any, values: Any) -> Any:
    changed = mlx.core.array(table)
    changed[rows] = values
    return changed


@operation("Scatter", _SCATTERS)
def scatter(shape: Shape, indices: Shape) -> Work:
    table, rows, _ = _rows_into(shape, indices)
    return Work(
        # Any of the writes to a row may win, so they all carry the same values.
        [table, rows, Input(shape, batch=-1, picked_by=rows)],
        torch=lambda torch, x, rows, new: x.scatter(0, rows[:, None].expand_as(new), new),
        mlx=_with_rows_set,
    )


@operation("ScatterMax", _SCATTERS)
def scatter_max(shape: Shape, indices: Shape) -> Work:
    return Work(
        _rows_into(shape, indices),
        torch=lambda torch, x, rows, new: x.scatter_reduce(
            0, rows[:, None].expand_as(new), new, "amax"
        ),
        mlx=lambda mlx, x, rows, new: x.at[rows].maximum(new),
    )


@operation("ScatterSum", _SCATTERS)
def scatter_sum(shape: Shape, indices: Shape) -> Work:
    return Work(
        _rows_into(shape, indices),
        torch=lambda torch, x, rows, new: x.scatter_add(0, rows[:, None].expand_as(new), new),
        mlx=lambda mlx, x, rows, new: x.at[rows].add(new),
        terms=1 + prod(indices) // shape[0],
    )


@operation("SeLU", _ACTIVATIONS)
def selu(shape: Shape) -> Work:
    return Work(
        [Input(shape, batch=0)],
        torch=lambda torch, x: torch.selu(x),
        mlx=lambda mlx, x: mlx.nn.selu(x),
    )


@operation("Sigmoid", _ACTIVATIONS)
def sigmoid(shape: Shape) -> Work:
    return Work(
        [Input(shape, batch=0)],
        torch=lambda torch, x: torch.sigmoid(x),
        mlx=lambda mlx, x: mlx.core.sigmoid(x),
    )


@operation(
    "Softmax",
    {"shape": ["64x1000000", "1000000x64", "64x16x32x1024", "128x16x32x1024"]},
    {"shape": ["1024x16x32x128", "1024x64x32x8"]},
)
def softmax(shape: Shape) -> Work:
    return Work(
        [_across(shape, -1)],
        torch=lambda torch, x: x.softmax(-1),
        # `precise` sums in float32, as torch does.
        mlx=lambda mlx, x: mlx.core.softmax(x, -1, precise=True),
        terms=shape[-1],
    )


@operation("Softplus", _ACTIVATIONS)
def softplus(shape: Shape) -> Work:
    return Work(
        [Input(shape, batch=0)],
        torch=lambda torch, x: torch.nn.functional.softplus(x),
        mlx=lambda mlx, x: mlx.nn.softplus(x),
    )


@operation("Sort", {"shape": "64x128x1024", "axis": [0, 1, 2]})
def sort(shape: Shape, axis: int) -> Work:
    return Work(
        [_across(shape, axis)],
        torch=lambda torch, x: x.sort(axis).values,
        mlx=lambda mlx, x: mlx.core.sort(x, axis),
    )


@operation("Sum", {"shape": "64x128x128x128", "axis": [0, 1, 2, 3]})
def sum_along(shape: Shape, axis: int) -> Work:
    return Work(
        [_across(shape, axis)],
        torch=lambda torch, x: x.sum(axis),
        mlx=lambda mlx, x: x.sum(axis),
        outputs=prod(shape) // shape[axis],
        terms=shape[axis],
    )


@operation("SumAll", {"shape": ["64x128x128x128", 1_000_000, "1000000x128", "128x1000000"]})
def sum_all(shape: Shape) -> Work:
    return Work(
        [Input(shape)],
        torch=lambda torch, x: x.sum(),
        mlx=lambda mlx, x: x.sum(),
        outputs=1,
        terms=prod(shape),
    )
