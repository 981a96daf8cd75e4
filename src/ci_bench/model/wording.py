"""Phrases that several caveats share."""

from collections.abc import Iterable

from ci_bench.model.run import Caveat


def name_some(names: Iterable[str], shown: int = 3) -> str:
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - shown
    return ", ".join(distinct[:shown]) + (f" and {rest:,} more" if rest > 0 else "")


def caveats_naming(kind: str, sentence: str, names: Iterable[str]) -> list[Caveat]:
    """One caveat, with the names in place of `{}`. None where there are no names."""
    named = name_some(names)
    return [Caveat(kind=kind, message=sentence.format(named))] if named else []
