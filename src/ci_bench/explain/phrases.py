"""The pieces of an explanation's sentence."""

from ci_bench.explain.differences import Difference
from ci_bench.model.comparison import Location
from ci_bench.worker.profiling.recorder import (
    COLLECTING,
    COMPILED_REGION,
    COMPILING,
    WAIT,
    WHOLE_GRAPH,
)

_DESCRIPTIONS = {COLLECTING, COMPILED_REGION, WAIT, WHOLE_GRAPH}
_LONGEST_NAME = 80

OPENINGS = {
    "recompile": "A new recompile",
    "graph break": "A new graph break",
    "autograd": "Autograd now records, as when `no_grad` is dropped",
    "dtype change": "A dtype change",
    "synchronisation": "A host-device synchronisation",
    "lost fused kernel": "A lost fused kernel",
    "python loop": "Many small operations, as from a Python loop",
    "copy": "An added copy",
}


def quoted(name: str) -> str:
    if name in _DESCRIPTIONS:
        return name
    name = " ".join(name.replace("`", "'").split())
    return f"`{name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + '...'}`"


def title(name: str, kind: str) -> str:
    is_function = kind == "python" and name not in (COLLECTING, COMPILING)
    return f"Python in {quoted(name)}" if is_function else quoted(name)


def count(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def calls_phrase(one: Difference) -> str:
    name = title(one.name, one.head.kind)
    if one.more_calls and one.base.calls is not None and one.head.calls is not None:
        return f"{name} {call_counts(one.base.calls, one.head.calls)}"
    return name


def call_counts(old: float, new: float) -> str:
    before = "" if old == new else f"{count(old)} → "
    return f"{before}{count(new)} call{'' if new == 1 else 's'}"


def place_phrase(location: Location) -> str:
    return f"{location.file}:{location.line}"
