"""What the torch and the MLX benchmark have in common."""

from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from ci_bench import lap, shared

MODEL = "distilbert/distilgpt2"
TEXT = "The keeper climbed the stairs of the lighthouse and looked out at the sea. " * 8
DECODED_TOKENS = 5

Token = TypeVar("Token")


@shared
def prompt(length: int) -> list[int]:
    return Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).encode(TEXT).ids[:length]


def generate_in_laps(stream: Iterator[Token]) -> list[Token]:
    """Take the tokens without a clock or a wait of our own, whichever device computes them."""
    first = next(stream)
    lap("first token", first)
    later = list(islice(stream, DECODED_TOKENS))
    lap("decode", later)
    return [first, *later]
