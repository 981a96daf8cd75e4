"""One run as another tool's file gives it. Every format's reader returns this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from ci_bench.importers.directions import Directions
from ci_bench.importers.units import Unit
from ci_bench.model.run import Failure, Fingerprint


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


def _zoned(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=timezone.utc)


Time = Annotated[Annotated[datetime, AfterValidator(_zoned)] | None, WrapValidator(_or_none)]
"""UTC unless it has a zone. One that cannot be read is not worth refusing the results."""


@dataclass(frozen=True)
class Hints:
    """What a reader may need beside the file's content."""

    path: Path
    directions: Directions = field(default_factory=Directions)
    suite: str | None = None
    unit: Unit | None = None


class Measure(NamedTuple):
    unit: Unit
    processes: Sequence[Sequence[float | None]]
    """The numbers as the file has them, grouped by the process that measured them."""


@dataclass
class Benchmark:
    name: str
    measures: list[Measure] = field(default_factory=list)
    params: Mapping[str, Any] = field(default_factory=dict)
    title: str = ""
    """Where the name does not tell it from its siblings."""
    file: str = ""
    version: str = ""
    """Changes when the benchmark is edited."""
    calls: int = 1
    """In each sample."""
    error: Failure | None = None
    skipped: str | None = None


@dataclass
class ForeignRun:
    tool: str
    """The backend of its rows."""
    benchmarks: list[Benchmark]
    commit: str | None = None
    """As written: it may be abbreviated, or no commit at all."""
    dirty: bool = False
    time: datetime | None = None
    fingerprint: Fingerprint = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def fingerprint_of(facts: Mapping[str, object]) -> Fingerprint:
    """No host name or clock rate belongs in it: on hosted runners those differ in every job."""
    return {
        name: " ".join(str(fact).split()) for name, fact in facts.items() if fact not in (None, "")
    }
