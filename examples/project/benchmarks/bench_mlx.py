from ci_bench import Call, benchmark, skip

try:
    import mlx.core as mx
except ImportError:
    skip("MLX is not installed")

from tinyformer import mlx_layers


@benchmark(framework="mlx", params={"tokens": [16]})
def feed_forward(device: mx.Device, tokens: int) -> Call:
    x = mx.random.normal((tokens, 64))
    up, down = mx.random.normal((64, 256)), mx.random.normal((256, 64))
    return Call(mlx_layers.feed_forward, args=(x, up, down))


@benchmark(framework="mlx")
def rms_norm(device: mx.Device) -> Call:
    return Call(mlx_layers.rms_norm, args=(mx.random.normal((256, 64)), mx.ones(64)))
