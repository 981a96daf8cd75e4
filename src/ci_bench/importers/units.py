"""Converts other tools' units, and decides whether a higher or a lower value is better."""

import functools
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from ci_bench.importers.text import Refusal, quoted
from ci_bench.model.record import name_some
from ci_bench.model.run import MetricSpec

_SECONDS = {
    name: factor
    for factor, names in {
        1e-12: "ps picosecond",
        1e-9: "ns nsec nanosecond",
        1e-6: "us \N{GREEK SMALL LETTER MU}s usec microsecond",
        1e-3: "ms msec millisecond",
        1.0: "s sec second",
        60.0: "min minute",
        3600.0: "h hr hour",
    }.items()
    for name in names.split()
}
_BYTES = {"b": 1, "byte": 1} | {
    f"{prefix}{suffix}": base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("ib", 1024))
}
_CALLS = {"", "1", "it", "iter", "iteration", "op", "operation", "call", "run"}
_NAMED_RATE = re.compile(r"(?i:[fqr]ps)|[kKMGTP]?FLOPS")
# In any other spelling, it is as often a count of operations.
_FLOPS = re.compile(r"[kmgtp]?flops?", re.IGNORECASE)
# More of these in a second is worse, or else the sign of faster code.
_UNWANTED = re.compile(
    r"(\b|_)(alloc|allocation|collision|drop|error|failure|fault|miss|retry|retrie|stall|timeout"
    r"|j|joule|dollar|usd|eur)(e?s)?_?$|[$€£]",
    re.IGNORECASE,
)
# As often a merit as a cost.
_SCORE = re.compile(r"%|x|percent(age)?|score|point|accuracy|speed-?up|ratio")
_SIZE = MetricSpec(name="size", unit="bytes", higher_is_better=False)


@dataclass(frozen=True)
class ForeignUnit:
    metric: MetricSpec | None = None
    """None for the time of one call."""
    factor: float = 1.0
    is_calls_per_time: bool = False

    @property
    def higher_is_better(self) -> bool:
        """Of the numbers as the other tool wrote them."""
        return self.metric.higher_is_better if self.metric else self.is_calls_per_time

    def convert(self, number: float) -> float | None:
        """To seconds, or to the metric's unit. None where no measurement could give `number`."""
        if self.metric is None and number <= 0:
            return None
        value = self.factor / number if self.is_calls_per_time else self.factor * number
        return value if math.isfinite(number) and math.isfinite(value) else None


@functools.lru_cache
def known_unit(text: str) -> ForeignUnit | None:
    """A time, a size or a rate. Any other unit does not say which way is better."""
    if is_ambiguous(text):
        return None
    above, below = map(_singular, _fraction(text))
    if above == "hz" and not below:
        return ForeignUnit(is_calls_per_time=True)
    if _NAMED_RATE.fullmatch(text.strip()):
        return metric_unit(text, higher_is_better=True)
    if below in _SECONDS and above in _CALLS:
        return ForeignUnit(factor=_SECONDS[below], is_calls_per_time=True)
    if below in _SECONDS and above not in _SECONDS:
        return metric_unit(text, higher_is_better=True)
    if above in _SECONDS and below not in _SECONDS:
        return ForeignUnit(factor=_SECONDS[above])
    return ForeignUnit(_SIZE, _BYTES[above]) if above in _BYTES else None


@functools.lru_cache
def is_ambiguous(text: str) -> bool:
    """Either direction may well be the better one, so neither is assumed."""
    above, below = _fraction(text)
    if _singular(below) in _SECONDS:
        return bool(_UNWANTED.search(above))
    if not below and _SCORE.fullmatch(_singular(above)):
        return True
    return bool(_FLOPS.fullmatch(text.strip()) and not _NAMED_RATE.fullmatch(text.strip()))


def metric_unit(text: str, *, higher_is_better: bool) -> ForeignUnit:
    """The metric is named after its unit, so numbers in two units never share a series."""
    unit = text.strip()
    return ForeignUnit(
        MetricSpec(name=unit or "value", unit=unit, higher_is_better=higher_is_better)
    )


@functools.lru_cache
def normalised(unit: ForeignUnit) -> ForeignUnit:
    """A rate as so much a second, so that MB/s in one run compares with GB/s in the next."""
    above, below = _fraction(unit.metric.unit) if unit.metric else ("", "")
    if not (above and _singular(below) in _SECONDS and unit.higher_is_better):
        return unit
    factor = 1 / _SECONDS[_singular(below)]
    if _singular(above) in _BYTES and not above.endswith("b"):  # Mb/s are bits.
        above, factor = "bytes", factor * _BYTES[_singular(above)]
    return replace(metric_unit(f"{above}/s", higher_is_better=True), factor=factor)


def _fraction(text: str) -> tuple[str, str]:
    plain = unicodedata.normalize("NFKC", text).strip()
    above, _, below = re.sub(r"(?i)\bper\b|_per_", "/", plain).partition("/")
    return above.strip(), below.strip()


def _singular(text: str) -> str:
    word = text.lower()
    return word if word in _SECONDS else word.removesuffix("s")


NO_DIRECTION = "its unit does not say which way is better"
"""Why a benchmark is skipped, where that holds for all of its values."""


class Directions:
    """Each pattern is a name, or has wildcards. It remembers what it had to assume."""

    def __init__(self, higher: Sequence[str] = (), lower: Sequence[str] = ()) -> None:
        self._patterns = [(one, True) for one in higher] + [(one, False) for one in lower]
        self._used: set[str] = set()
        self._assumed: dict[str, None] = {}
        self._left_out: dict[str, None] = {}

    def chosen(self, *names: str) -> bool | None:
        """Whether higher is better, where a flag says so. The longest pattern wins."""
        fitting = [
            (pattern, higher)
            for pattern, higher in self._patterns
            if any(name == pattern or fnmatchcase(name, pattern) for name in names)
        ]
        self._used.update(pattern for pattern, _ in fitting)
        longest = max((len(pattern) for pattern, _ in fitting), default=0)
        answers = {higher for pattern, higher in fitting if len(pattern) == longest}
        if len(answers) > 1:
            raise Refusal(f"--higher-is-better and --lower-is-better both fit {quoted(names[0])}")
        return answers.pop() if answers else None

    def unit(self, text: str, benchmark: str, stated: bool | None = None) -> ForeignUnit | None:
        """Of a benchmark's own value, or None to leave it out. The file gives `stated`."""
        known, higher = known_unit(text), self.chosen(benchmark, text)
        higher = stated if higher is None else higher
        if known and higher in (None, known.higher_is_better):
            return normalised(known)
        if higher is None and is_ambiguous(text):
            self._left_out[f"{quoted(text)} of {quoted(benchmark)}"] = None
            return None
        if higher is None:
            self._assumed[quoted(benchmark)] = None
        return metric_unit(text, higher_is_better=bool(higher))

    def assumption_warnings(self) -> list[str]:
        outcomes = {"lower is assumed": self._assumed, "those values are left out": self._left_out}
        return [
            f"the file does not say which way is better for {name_some(names)}, so {outcome}; "
            "--higher-is-better NAME or --lower-is-better NAME settles it"
            for outcome, names in outcomes.items()
            if names
        ]

    def unused_pattern_warnings(self) -> list[str]:
        return [
            f"--{'higher' if higher else 'lower'}-is-better {quoted(pattern)} fits nothing whose "
            "direction can be set"
            for pattern, higher in self._patterns
            if pattern not in self._used
        ]
