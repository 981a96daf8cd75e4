from collections.abc import Callable

import mlx.core as mx
import mlx_textgen
from generation import MODEL, generate_in_laps, prompt

from ci_bench import benchmark, shared


@shared
def load() -> mlx_textgen.Gpt2:
    return mlx_textgen.Gpt2(MODEL)


@benchmark(framework="mlx", params={"prompt_tokens": [32]}, backends=["mlx_cpu", "mlx_gpu"])
def generate(device: mx.Device, prompt_tokens: int) -> Callable[[], list[mx.array]]:
    model, tokens = load(), prompt(prompt_tokens)
    return lambda: generate_in_laps(mlx_textgen.stream(model, tokens))
