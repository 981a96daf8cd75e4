"""How asv names benchmarks and their parameters. Its imported results get the same names."""

import ast
import re
from collections.abc import Sequence
from typing import Any, Literal

BenchmarkType = Literal["time", "timeraw", "peakmem", "mem", "track"]

_PATTERNS: dict[BenchmarkType, str] = {
    "time": r"time_.|Time[A-Z_].",
    "timeraw": r"timeraw_.|Timeraw[A-Z_].",
    "peakmem": r"peakmem_.|PeakMem[A-Z_].",
    "mem": r"mem_.|Mem[A-Z_].",
    "track": r"track_.|Track[A-Z_].",
}
UNITS: dict[BenchmarkType | None, str] = {
    "time": "seconds",
    "timeraw": "seconds",
    "peakmem": "bytes",
    "mem": "bytes",
}
"""The units that the type alone decides."""
NO_UNIT = "unit"
_LITERAL = r"'[^'\\\n\r]*'|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?|True|False|None"


def type_of(name: str) -> BenchmarkType | None:
    last = name.rpartition(".")[2]
    return next((one for one, pattern in _PATTERNS.items() if re.match(pattern, last, re.S)), None)


def without_addresses(written: str) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", written)


def title_of(name: str, written: Sequence[str]) -> str:
    """Name one case of a benchmark, from the `repr` of each of its parameters."""
    return f"{name}({', '.join(written)})" if written else name


def labels_of(names: Sequence[str], written: Sequence[str]) -> dict[str, Any]:
    """Turn each `repr` back into a value, if it is a simple literal."""
    return {
        name: ast.literal_eval(text)
        if re.fullmatch(_LITERAL, text) and text.isprintable()
        else text
        for name, text in zip(names, written, strict=True)
    }


def numbered_names(count: int) -> list[str]:
    return [f"param{number}" for number in range(1, count + 1)]
