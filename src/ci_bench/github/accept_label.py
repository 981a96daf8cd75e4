"""The label that accepts slowdowns: who added it last, and which slowdowns it covers."""

from pydantic import AwareDatetime

from ci_bench.github.api import Api
from ci_bench.github.comment import Previous
from ci_bench.github.job import Label
from ci_bench.github.marker import Acceptance
from ci_bench.github.pull_request import READING_PULLS
from ci_bench.judge.acceptance import Slowdowns
from ci_bench.model.run import Record


class Account(Record):
    login: str


class Labelling(Record):
    id: int
    event: str
    created_at: AwareDatetime
    label: Label | None = None
    actor: Account | None = None


def last_labelling(api: Api, number: int, label: str) -> Labelling | None:
    added = (
        one
        for one in api.listed(f"issues/{number}/events", Labelling, READING_PULLS)
        if one.event == "labeled" and one.label and one.label.name.casefold() == label.casefold()
    )
    return max(added, key=lambda one: one.id, default=None)


def acceptance_by(labelling: Labelling | None, previous: Previous | None) -> Acceptance | None:
    """A label is bound, by the first publish that meets it, to what the comment showed before."""
    if labelling is None:
        return None
    bound = previous and previous.marker.acceptance
    if bound and bound.labelling == labelling.id:
        return bound
    in_sight = previous and previous.written <= labelling.created_at
    shown = previous.marker.shown if previous and in_sight else Slowdowns()
    return Acceptance(labelling=labelling.id, covers=shown)
