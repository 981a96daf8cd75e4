"""Runners whose results are not in the report."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ci_bench.model.comparison import Comparison, head_of
from ci_bench.model.run import Run
from ci_bench.model.wording import name_some


@dataclass(frozen=True)
class Absence:
    runner: str
    """With its shard, where it has several."""
    state: Literal["pending", "missing"]
    reason: str
    """Follows the runner's name in a sentence."""
    url: str = ""
    """Of its job."""


def partly_covered(runs: Iterable[Run]) -> list[tuple[str, int, int]]:
    """Each runner that lacks shards, how many it has, and of how many."""
    seen: dict[tuple[str, int], set[int]] = defaultdict(set)
    for run in runs:
        if run.shard:
            seen[run.runner, run.shard[1]].add(run.shard[0])
    return [(runner, len(got), of) for (runner, of), got in sorted(seen.items()) if len(got) < of]


def absent_from(results: Iterable[Run | Comparison], expected: Iterable[str]) -> list[Absence]:
    """For files that are all there will be."""
    runs = list(map(head_of, results))
    present = {run.runner for run in runs}
    return [
        *(Absence(name, "missing", "left no results") for name in expected if name not in present),
        *(
            Absence(runner, "missing", f"left results for only {got} of its {total} shards")
            for runner, got, total in partly_covered(runs)
        ),
    ]


def describe_absences(absences: Iterable[Absence]) -> list[str]:
    """Phrases for the headline."""
    names: dict[str, list[str]] = {"missing": [], "pending": []}
    for absence in absences:
        names[absence.state].append(absence.runner)
    return [f"{name_some(runners)} {state}" for state, runners in names.items() if runners]
