"""Greedy text generation with a causal language model."""

import time
from typing import NamedTuple

import torch
from transformers import PreTrainedModel


class Generation(NamedTuple):
    tokens: list[int]
    seconds_to_first_token: float
    seconds_for_the_rest: float


@torch.inference_mode()
def generate(
    model: PreTrainedModel, prompt: list[int], new_tokens: int, use_cache: bool = True
) -> Generation:
    tokens, cache, times = list(prompt), None, [time.perf_counter()]
    for _ in range(new_tokens):
        # The cache stands in for every token but the last.
        unseen = torch.tensor([tokens if cache is None else tokens[-1:]], device=model.device)
        output = model(unseen, past_key_values=cache, use_cache=use_cache, logits_to_keep=1)
        cache = output.past_key_values
        # Reading the token waits for the device, so the times below include its work.
        tokens.append(int(output.logits[0, -1].argmax()))
        times.append(time.perf_counter())
    return Generation(tokens[len(prompt) :], times[1] - times[0], times[-1] - times[1])
