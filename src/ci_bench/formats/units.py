"""Converts other tools' units, and decides whether a higher or a lower value is better."""

import functools
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from ci_bench.formats.text import Refusal, quoted
from ci_bench.model.measures import WALL_TIME, Measure
from ci_bench.model.record import name_some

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
# FLOPS in capitals is a rate. Any other spelling is as often a count of operations.
_FLOPS = re.compile(r"[kmgtp]?flops?", re.IGNORECASE)
# A higher rate of these may be worse, or may only mean that the code runs faster.
_UNWANTED = re.compile(
    r"(\b|_)(alloc|allocation|collision|drop|error|failure|fault|miss|retry|retrie|stall|timeout"
    r"|j|joule|dollar|usd|eur)(e?s)?_?$|[$€£]",
    re.IGNORECASE,
)
# These are as often a merit as a cost.
_SCORE = re.compile(r"%|x|percent(age)?|score|point|accuracy|speed-?up|ratio")
_SIZE = Measure(name="size", unit="bytes", higher_is_better=False)


@dataclass(frozen=True)
class ForeignUnit:
    """Says which measure another tool's numbers belong to, and how to convert them to its unit."""

    measure: Measure = WALL_TIME
    factor: float = 1.0
    is_calls_per_time: bool = False
    """The numbers are rates, and their inverse is the wall time of one call."""

    @property
    def is_wall_time(self) -> bool:
        return self.measure.kind == "wall-time"

    @property
    def higher_is_better(self) -> bool:
        """Return the direction of the numbers as the other tool wrote them, before `convert`."""
        return self.measure.higher_is_better or self.is_calls_per_time

    def convert(self, number: float) -> float | None:
        """Convert to the measure's unit. Return None for an impossible measurement."""
        if self.is_wall_time and number <= 0:
            return None
        value = self.factor / number if self.is_calls_per_time else self.factor * number
        return value if math.isfinite(number) and math.isfinite(value) else None


@functools.lru_cache
def known_unit(text: str) -> ForeignUnit | None:
    """Parse a time, a size or a rate. Return None for other units, which have no direction."""
    if is_ambiguous(text):
        return None
    numerator, denominator = map(_singular, _fraction(text))
    if numerator == "hz" and not denominator:
        return ForeignUnit(is_calls_per_time=True)
    if _NAMED_RATE.fullmatch(text.strip()):
        return metric_unit(text, higher_is_better=True)
    if denominator in _SECONDS and numerator in _CALLS:
        return ForeignUnit(factor=_SECONDS[denominator], is_calls_per_time=True)
    if denominator in _SECONDS and numerator not in _SECONDS:
        return metric_unit(text, higher_is_better=True)
    if numerator in _SECONDS and denominator not in _SECONDS:
        return ForeignUnit(factor=_SECONDS[numerator])
    return ForeignUnit(_SIZE, _BYTES[numerator]) if numerator in _BYTES else None


@functools.lru_cache
def is_ambiguous(text: str) -> bool:
    """Return whether the unit is as often a merit as a cost, so that no direction is assumed."""
    numerator, denominator = _fraction(text)
    if _singular(denominator) in _SECONDS:
        return bool(_UNWANTED.search(numerator))
    if not denominator and _SCORE.fullmatch(_singular(numerator)):
        return True
    return bool(_FLOPS.fullmatch(text.strip()) and not _NAMED_RATE.fullmatch(text.strip()))


def metric_unit(text: str, *, higher_is_better: bool) -> ForeignUnit:
    """Make a metric that is named after its unit, so that two units never share a series."""
    unit = text.strip()
    return ForeignUnit(Measure(name=unit or "value", unit=unit, higher_is_better=higher_is_better))


@functools.lru_cache
def normalised(unit: ForeignUnit) -> ForeignUnit:
    """Express a rate per second and in bytes, so that a run in MB/s compares with one in GB/s."""
    numerator, denominator = _fraction(unit.measure.unit)
    if not (numerator and _singular(denominator) in _SECONDS and unit.higher_is_better):
        return unit
    factor = 1 / _SECONDS[_singular(denominator)]
    if _singular(numerator) in _BYTES and not numerator.endswith("b"):  # Mb/s are bits.
        numerator, factor = "bytes", factor * _BYTES[_singular(numerator)]
    return replace(metric_unit(f"{numerator}/s", higher_is_better=True), factor=factor)


def _fraction(text: str) -> tuple[str, str]:
    plain = unicodedata.normalize("NFKC", text).strip()
    numerator, _, denominator = re.sub(r"(?i)\bper\b|_per_", "/", plain).partition("/")
    return numerator.strip(), denominator.strip()


def _singular(text: str) -> str:
    word = text.lower()
    return word if word in _SECONDS else word.removesuffix("s")


NO_DIRECTION = "its unit does not say which way is better"
"""The reason for skipping a benchmark, none of whose values has a direction."""


class Directions:
    """Decides which way a value is better, and remembers what it had to assume.

    A flag decides first, then the file, then the unit. A flag's pattern may have wildcards.
    """

    def __init__(self, higher: Sequence[str] = (), lower: Sequence[str] = ()) -> None:
        self._patterns = [(name, True) for name in higher] + [(name, False) for name in lower]
        self._used: set[str] = set()
        self._assumed: dict[str, None] = {}
        self._left_out: dict[str, None] = {}

    def from_flags(self, *names: str) -> bool | None:
        """Return whether a flag says that higher is better, or None. The longest pattern wins."""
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
        """Return the unit of a benchmark's value, or None to leave the value out.

        `stated` is whether the file itself says that higher is better.
        """
        known, higher = known_unit(text), self.from_flags(benchmark, text)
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
