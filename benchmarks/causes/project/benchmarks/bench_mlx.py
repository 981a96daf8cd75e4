import mlx.core as mx
import mlx_models as models

from ci_bench import Call, benchmark


@benchmark(framework="mlx")
def mlx_mixer(device):
    model = models.Mixer()
    mx.eval(model.parameters())
    return Call(model, args=(mx.random.normal((16, 16)),))


@benchmark(framework="mlx")
def mlx_pooling(device):
    return Call(models.pool, args=(mx.random.normal((8, 256, 64)), mx.random.normal((64,))))


@benchmark(framework="mlx")
def mlx_low_rank(device):
    shapes = (32, 128), (128, 8), (8, 128)
    return Call(models.project, args=tuple(mx.random.normal(shape) for shape in shapes))


@benchmark(framework="mlx")
def mlx_standardising(device):
    return Call(models.standardise, args=(mx.random.normal((512, 64)),))
