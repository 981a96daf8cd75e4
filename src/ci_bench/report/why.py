"""An explanation put into words: its sentence, and a row for each cause."""

from dataclasses import dataclass

from ci_bench.explain.phrases import call_counts, place_phrase, title
from ci_bench.model.comparison import Cause, Explanation
from ci_bench.report import wording


@dataclass(frozen=True)
class CauseEntry:
    name: str
    title: str
    share: str
    time: str
    calls: str
    detail: str
    location: str


@dataclass(frozen=True)
class Why:
    """In `summary` and in a cause's `title` and `detail`, names stand between backticks."""

    summary: str
    causes: list[CauseEntry]
    traces: list[str]


def why(explanation: Explanation) -> Why:
    return Why(explanation.summary, list(map(_cause, explanation.causes)), explanation.traces)


def _cause(cause: Cause) -> CauseEntry:
    place, old, new = cause.location, cause.base_calls, cause.head_calls
    return CauseEntry(
        name=cause.name,
        title=title(cause.name, cause.kind),
        share=f"{cause.share:.0%}",
        time=" → ".join(map(wording.duration, (cause.base_seconds, cause.head_seconds))),
        calls="" if old is None or new is None else call_counts(old, new),
        detail=cause.detail,
        location=place_phrase(place) + (" (changed)" if place.changed else "") if place else "",
    )
