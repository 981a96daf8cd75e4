"""Greedy text generation with a causal language model, in torch."""

from collections.abc import Iterator

import torch
from transformers import PreTrainedModel


@torch.inference_mode()
def stream(
    model: PreTrainedModel, prompt: list[int], use_cache: bool = True
) -> Iterator[torch.Tensor]:
    tokens, cache = torch.tensor([prompt], device=model.device), None
    while True:
        # The cache stands in for every token but the last.
        unseen = tokens if cache is None else tokens[:, -1:]
        output = model(unseen, past_key_values=cache, use_cache=use_cache, logits_to_keep=1)
        cache, token = output.past_key_values, output.logits.argmax(-1)
        tokens = torch.cat([tokens, token], dim=1)
        yield token
