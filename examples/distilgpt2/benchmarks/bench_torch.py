from collections.abc import Callable

import textgen
import torch
from generation import MODEL, generate_in_laps, prompt
from transformers import AutoModelForCausalLM, PreTrainedModel

from ci_bench import benchmark, shared


@shared
def load(device: torch.device) -> PreTrainedModel:
    return AutoModelForCausalLM.from_pretrained(MODEL).to(device).eval()


@benchmark(framework="torch", params={"prompt_tokens": [32, 96]}, backends=["cpu", "cuda", "mps"])
def generate(device: torch.device, prompt_tokens: int) -> Callable[[], list[torch.Tensor]]:
    model, tokens = load(device), prompt(prompt_tokens)
    return lambda: generate_in_laps(textgen.stream(model, tokens))
