"""The base class of all that is saved as JSON, and the caveats that any result can carry."""

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A part of a file. Unknown fields are ignored, so a format can grow within its version."""

    model_config = ConfigDict(frozen=True, extra="ignore", ser_json_inf_nan="strings")


class Caveat(Record):
    """Something that the reader should know before trusting the numbers. Plain text."""

    kind: str
    """Such as `baseline`, `fingerprint`, `policy`, `benchmark`, `device` or `flaky`."""
    message: str


def name_some(names: Iterable[str], shown: int = 3) -> str:
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - shown
    return ", ".join(distinct[:shown]) + (f" and {rest:,} more" if rest > 0 else "")


def caveats_naming(kind: str, sentence: str, names: Iterable[str]) -> list[Caveat]:
    """Return one caveat with the names in place of `{}`, or no caveat if there are no names."""
    named = name_some(names)
    return [Caveat(kind=kind, message=sentence.format(named))] if named else []
