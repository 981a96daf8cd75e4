"""Finds the unit of a number that has only a name, such as `ttft_ms` or `Time (us)`."""

import re

from ci_bench.formats.foreign_run import ReadContext
from ci_bench.formats.units import ForeignUnit, known_unit, metric_unit, normalised

_IN_BRACKETS = re.compile(r"[(\[]([^()\[\]]{1,30})[)\]]$")
_RATE_ENDING = re.compile(
    r"(?i)(?:^|_)(tok|toks|tokens|req|it|img|images|samples|ops|[kmgt]i?b)_s$"
)
_PER = re.compile(r"(?i)([^\W_]+)[_ ]per[_ ]([^\W_]+)")
# "b" and "min" are not among these, since they often name a variant or a statistic.
_UNIT_WORD = re.compile(r"(?i:[nuµμm]?s|[num]?secs?|\w*seconds|bytes|[kmg]i?b|[fqr]ps)|[MGTP]FLOPS")
_MERIT = re.compile(r"(?i)throughput|bandwidth")
_EITHER_WAY = re.compile(
    r"(?i)(^|[\W_])(acc|accuracy|score|speed-?up|ratio|[mgtp]?flops?)($|[\W_])"
)


def unit_in(name: str) -> str | None:
    """Return the time, rate or size that a name spells out."""
    candidates = [
        *_IN_BRACKETS.findall(name),
        *(f"{counted}/s" for counted in _RATE_ENDING.findall(name)),
        *(f"{above}/{below}" for above, below in _PER.findall(name)),
    ]
    *earlier, last = re.split(r"[_\s]+", name)
    # Within a name, "s" is more often a size, as in vit_s_16.
    words = [last, *(word for word in reversed(earlier) if len(word) > 1)]
    candidates += [word for word in words if _UNIT_WORD.fullmatch(word) and word != "S"]
    candidates += [last] if re.fullmatch(r"(?i)\w+/(s|sec)", last) else []
    return next(filter(known_unit, candidates), None)


def unit_for(name: str, context: ReadContext, *other_names: str) -> ForeignUnit | None:
    """Return the unit that a name or the flags give, if any. A flag may match `other_names` too."""
    directions, given = context.directions, context.unit
    if written := unit_in(name):
        return directions.unit(written, name)
    higher = directions.from_flags(name, *other_names)
    if given and higher in (None, given.higher_is_better):
        return normalised(given)
    if higher is None and not _MERIT.search(name):
        return None
    return metric_unit("", higher_is_better=higher is not False)


def may_be_a_merit(name: str) -> bool:
    """Tell whether a name with no unit is unlikely to be that of a time."""
    return bool(_EITHER_WAY.search(name))
