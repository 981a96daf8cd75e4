"""Greedy text generation with GPT-2, in MLX, from the weights that Hugging Face publishes."""

import json
from collections.abc import Iterator
from pathlib import Path

import mlx.core as mx
from huggingface_hub import hf_hub_download
from mlx import nn

Cache = dict[int, tuple[mx.array, mx.array]]
"""The keys and values of the tokens so far, by layer."""


class Gpt2:
    def __init__(self, name: str) -> None:
        self.config = json.loads(Path(hf_hub_download(name, "config.json")).read_bytes())
        saved = mx.load(hf_hub_download(name, "model.safetensors"), format="safetensors")
        self.weights = {key.removeprefix("transformer."): value for key, value in saved.items()}

    def __call__(self, tokens: mx.array, cache: Cache) -> mx.array:
        """Return the logits of the next token, and add `tokens` to the cache."""
        seen, embeddings = cache[0][0].shape[2] if cache else 0, self.weights["wte.weight"]
        x = embeddings[tokens] + self.weights["wpe.weight"][seen : seen + tokens.shape[1]]
        for layer in range(self.config["n_layer"]):
            x = x + self._attend(self._norm(x, f"h.{layer}.ln_1"), layer, cache)
            hidden = self._linear(self._norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc")
            x = x + self._linear(nn.gelu_approx(hidden), f"h.{layer}.mlp.c_proj")
        return self._norm(x[:, -1:], "ln_f") @ embeddings.T

    def _attend(self, x: mx.array, layer: int, cache: Cache) -> mx.array:
        queries, keys, values = (
            part.reshape(*x.shape[:2], self.config["n_head"], -1).swapaxes(1, 2)
            for part in mx.split(self._linear(x, f"h.{layer}.attn.c_attn"), 3, axis=-1)
        )
        if layer in cache:
            keys = mx.concatenate([cache[layer][0], keys], axis=2)
            values = mx.concatenate([cache[layer][1], values], axis=2)
        cache[layer] = keys, values
        scale = queries.shape[-1] ** -0.5
        y = mx.fast.scaled_dot_product_attention(queries, keys, values, scale=scale, mask="causal")
        return self._linear(y.swapaxes(1, 2).reshape(x.shape), f"h.{layer}.attn.c_proj")

    def _linear(self, x: mx.array, name: str) -> mx.array:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def _norm(self, x: mx.array, name: str) -> mx.array:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return mx.fast.layer_norm(x, weight, bias, self.config["layer_norm_epsilon"])


def stream(model: Gpt2, prompt: list[int], use_cache: bool = True) -> Iterator[mx.array]:
    tokens = mx.array([prompt])
    cache: Cache = {}
    while True:
        token = model(tokens[:, -1:] if cache else tokens, cache if use_cache else {}).argmax(-1)
        tokens = mx.concatenate([tokens, token], axis=1)
        yield token
