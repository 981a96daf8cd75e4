import textgen
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

from ci_bench import Call, Metric, benchmark, shared

MODEL = "distilbert/distilgpt2"
TEXT = "The keeper climbed the stairs of the lighthouse and looked out at the sea. " * 8
NEW_TOKENS = 6


@shared
def load(device: torch.device) -> tuple[PreTrainedModel, list[int]]:
    model = AutoModelForCausalLM.from_pretrained(MODEL).to(device).eval()
    return model, AutoTokenizer.from_pretrained(MODEL).encode(TEXT)


# The loop reads each token back, which leaves nothing for the compiled backends to compile whole.
@benchmark(framework="torch", params={"prompt_tokens": [32, 96]}, backends=["cpu", "cuda", "mps"])
def generate(device: torch.device, prompt_tokens: int) -> Call:
    model, text = load(device)
    prompt_speed = Metric(
        "prompt",
        lambda result, seconds: prompt_tokens / result.seconds_to_first_token,
        unit="tokens/s",
        higher_is_better=True,
    )
    generation_speed = Metric(
        "generation",
        lambda result, seconds: (NEW_TOKENS - 1) / result.seconds_for_the_rest,
        unit="tokens/s",
        higher_is_better=True,
    )
    return Call(
        textgen.generate,
        args=(model, text[:prompt_tokens], NEW_TOKENS),
        metrics=[prompt_speed, generation_speed],
    )
