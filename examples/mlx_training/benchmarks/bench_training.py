from functools import partial

import classifier
import mlx.core as mx
from mlx import optimizers

from ci_bench import Call, benchmark

BATCH, WIDTH, DEPTH, CLASSES = 64, 48, 4, 10


def make_batch() -> tuple[mx.array, mx.array]:
    return mx.random.normal((BATCH, WIDTH)), mx.random.randint(0, CLASSES, (BATCH,))


@benchmark(framework="mlx")
def validation_loss(device: mx.Device) -> Call:
    model = classifier.Classifier(WIDTH, DEPTH, CLASSES)
    model.eval()
    return Call(partial(classifier.loss, model), args=make_batch(), state=[model.state])


@benchmark(framework="mlx")
def training_step(device: mx.Device) -> Call:
    model = classifier.Classifier(WIDTH, DEPTH, CLASSES)
    optimizer = optimizers.SGD(learning_rate=1e-3, momentum=0.9)
    optimizer.init(model.trainable_parameters())
    # MLX is lazy, and the loss does not depend on the gradients. Without `state`, the backward
    # pass would never run.
    return Call(
        partial(classifier.train_step, model, optimizer),
        args=make_batch(),
        state=[model.state, optimizer.state],
    )
