"""The usual causes of a slowdown, and the phrases that describe them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ci_bench.explain.profile import Difference, GraphBreak, Profile, count, net_gain, typical
from ci_bench.model.comparison import Location
from ci_bench.worker.frameworks.recorder import (
    COLLECTING,
    COMPILED_REGION,
    COMPILING,
    WAIT,
    WHOLE_GRAPH,
)
from ci_bench.worker.frameworks.registry import VOCABULARY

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


def calls_phrase(one: Difference) -> str:
    name = title(one.name, one.head.kind)
    if one.more_calls and one.base.calls is not None and one.head.calls is not None:
        return f"{name} {call_counts(one.base.calls, one.head.calls)}"
    return name


def call_counts(old: float, new: float) -> str:
    before = "" if count(old) == count(new) else f"{count(old)} → "
    return f"{before}{count(new)} call{'' if count(new) == '1' else 's'}"


def place_phrase(location: Location) -> str:
    return f"{location.file}:{location.line}"


_FUSED = re.compile("|".join(VOCABULARY.fused))
_PRODUCT = re.compile(r"mm$|matmul|conv|linear|sort", re.IGNORECASE)
_HOLDS_PRODUCTS = re.compile(r"attention|transformer|rnn|compiled", re.IGNORECASE)
_WIDTHS = {"float16": 16, "bfloat16": 16, "float32": 32, "float64": 64}
_LARGE_SHARE = 0.4
_MANY_TIMES = 3


@dataclass(frozen=True)
class Clues:
    base: Profile
    head: Profile
    differences: Sequence[Difference]
    causes: Sequence[Difference]
    """The differences that account for the slowdown, largest first."""
    on_gpu: bool

    def share(self, chosen: Sequence[Difference]) -> float:
        gross = net_gain(self.causes)
        return net_gain(one for one in chosen if one in self.causes) / gross if gross else 0.0

    @property
    def operations(self) -> list[Difference]:
        return [one for one in self.differences if one.head.kind in ("operator", "primitive")]


@dataclass(frozen=True)
class UsualCause:
    name: str
    marks: str = ""
    """What was seen, where the largest cause does not say it."""
    location: Location | None = None


def diagnose(clues: Clues) -> UsualCause | None:
    """Name a usual cause, but only where the profiles show its marks."""
    return next(filter(None, (look(clues) for look in _MOST_SPECIFIC_FIRST)), None)


def _recompile(clues: Clues) -> UsualCause | None:
    base, head = clues.base, clues.head
    if head.recompile_limit_hit and not base.recompile_limit_hit:
        return UsualCause("recompile", f"{COMPILING} reached its limit, and gave up")
    is_largest = any(one.name == COMPILING for one in clues.causes[:1])
    if is_largest and head.compilations > base.compilations:
        return UsualCause("recompile", f"{base.compilations} → {head.compilations} graphs")
    return None


def _graph_break(clues: Clues) -> UsualCause | None:
    before, after = clues.base.graph_breaks, clues.head.graph_breaks
    added = [one for one in after if one not in before]
    if not added or _places(after) <= _places(before):
        return None
    known = [one.stack[:1] for one in before]
    new = next((one for one in added if one.stack[:1] not in known), added[-1])
    place = next((one for one in new.stack if one.changed), new.stack[0] if new.stack else None)
    is_branch = new.reason.startswith(VOCABULARY.branches)
    reason = "a branch on a tensor's value" if is_branch else quoted(new.reason.rstrip("."))
    return UsualCause("graph break", reason, place)


def _places(breaks: Sequence[GraphBreak]) -> int:
    """Count the different breaks, since each compilation lists those that it meets again.

    Base's lines that the change edits all have the number 0, so they cannot be told apart.
    """
    edited = [one for one in breaks if any(place.line == 0 for place in one.stack)]
    return len(edited) + len({tuple(one.stack) for one in breaks if one not in edited})


def _autograd(clues: Clues) -> UsualCause | None:
    nodes = clues.head.autograd_nodes
    if clues.base.autograd_nodes or not nodes:
        return None
    return UsualCause("autograd", f"0 → {count(nodes)} graph nodes")


def _dtype_change(clues: Clues) -> UsualCause | None:
    retyped = [one for one in clues.differences if one.base.dtypes and one.new_dtypes]
    on_base = {dtype for one in clues.differences for dtype in one.base.dtypes}
    casts = [one for one in clues.differences if _is_cast(one) and one.more_calls > 0]
    retyped += [one for one in casts if set(one.head.dtypes) - on_base and one not in retyped]
    if not retyped or clues.share(retyped) < _LARGE_SHARE:
        return None
    largest = next(one for one in clues.causes if one in retyped)
    old = largest.base.dtypes or sorted(on_base, key=lambda one: _WIDTHS.get(one, 8))
    new = [one for one in largest.head.dtypes if one not in old]
    old = [one for one in old if one not in largest.head.dtypes] or old
    return UsualCause(
        "dtype change", f"{old[-1]} → {new[0]}" if old and new else "", _origin(casts + retyped)
    )


def _synchronisation(clues: Clues) -> UsualCause | None:
    """Look for added waits. On the CPU only a lazy framework has anything to wait for."""
    waits = [
        one
        for one in clues.operations
        if one.more_calls > 0 and (one.name in VOCABULARY.waits or _copies_to_host(one, clues))
        if clues.on_gpu or one.head.kind == "primitive"
    ]
    if not waits or (clues.causes and clues.share(waits) < _LARGE_SHARE / 2):
        return None
    is_already_named = clues.causes and waits[0] is clues.causes[0]
    return UsualCause(
        "synchronisation", "" if is_already_named else calls_phrase(waits[0]), _origin(waits)
    )


def _lost_fusion(clues: Clues) -> UsualCause | None:
    lost = [one for one in clues.operations if one.more_calls < 0 and is_fused(one)]
    top = clues.causes[0] if clues.causes else None
    if top and _PRODUCT.search(top.name):  # A norm or an activation holds no product.
        lost = [one for one in lost if _HOLDS_PRODUCTS.search(one.name)]
    if not (lost and top and top.more_calls > 0):
        return None
    costliest = max(lost, key=lambda one: typical(one.base))
    return UsualCause("lost fused kernel", calls_phrase(costliest))


def _python_loop(clues: Clues) -> UsualCause | None:
    """Look for the same operators as before, called many times over on smaller inputs."""
    split = [
        one
        for one in clues.operations
        if one.base.calls and (one.head.calls or 0) >= _MANY_TIMES * one.base.calls
        if one.base.inputs != one.head.inputs
    ]
    old, new = (
        sum(getattr(one, side).calls or 0 for one in clues.operations) for side in ("base", "head")
    )
    if not split or new < _MANY_TIMES * old or new - old < 20:
        return None
    looped = [one for one in clues.causes if one.more_calls > 0 or one.head.kind == "python"]
    if clues.causes and clues.share(looped) < _LARGE_SHARE:
        return None
    return UsualCause("python loop", f"{count(old)} → {count(new)} operations")


def _added_copy(clues: Clues) -> UsualCause | None:
    top = clues.causes[0] if clues.causes else None
    if top is None or top.name not in VOCABULARY.copies or top.more_calls <= 0:
        return None
    return UsualCause("dtype change" if _is_cast(top) and len(top.head.dtypes) > 1 else "copy")


def is_fused(one: Difference) -> bool:
    return bool(_FUSED.fullmatch(one.name))


def _is_cast(one: Difference) -> bool:
    return any(name in VOCABULARY.casts for name in (one.name, *one.head.via[:1]))


def _copies_to_host(one: Difference, clues: Clues) -> bool:
    namesakes = (other for other in clues.differences if other.name == one.name)
    kernels = [kernel for other in namesakes for kernel in other.head.kernels]
    return any(mark in kernel for kernel in kernels for mark in VOCABULARY.copies_to_host)


def _origin(marks: Sequence[Difference]) -> Location | None:
    return next((one.location for one in marks if one.location and one.location.changed), None)


_MOST_SPECIFIC_FIRST: tuple[Callable[[Clues], UsualCause | None], ...] = (
    _recompile,
    _graph_break,
    _autograd,
    _dtype_change,
    _synchronisation,
    _lost_fusion,
    _python_loop,
    _added_copy,
)
