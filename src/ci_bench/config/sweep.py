"""Splitting `--param NAME=V1,V2`. Only a worker knows the grid, so the values stay text."""

import math
import re
from collections.abc import Iterable

from ci_bench.errors import UsageError

MAX_COMBINATIONS = 10_000
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|.', re.DOTALL)


def parse_sweep(flags: Iterable[str]) -> dict[str, list[str]]:
    """A name that comes twice gets the values of both."""
    sweep: dict[str, list[str]] = {}
    for flag in flags:
        name, _, written = flag.partition("=")
        values = _split(written)
        if not (name.strip() and values and all(values)):
            raise UsageError(
                f"--param cannot be {flag!r:.80}: write NAME=V1,V2, such as length=128,1024"
            )
        sweep[name.strip()] = list(dict.fromkeys([*sweep.get(name.strip(), ()), *values]))
    if math.prod(map(len, sweep.values())) > MAX_COMBINATIONS:
        raise UsageError(f"--param may give at most {MAX_COMBINATIONS} combinations")
    return sweep


def _split(written: str) -> list[str]:
    """At the commas outside brackets and double quotes. Empty if the brackets do not pair up."""
    values, depth = [""], 0
    for token in _TOKEN.findall(written):
        depth += (token in ("[", "(", "{")) - (token in ("]", ")", "}"))
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    return [] if depth else [value.strip() for value in values]
