"""Scores what a maintainer would see: the exit status, and the comment without its folds."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from benchmarks.silent_passes.scenario import Scenario
from ci_bench.errors import ExitStatus

_INNERMOST_FOLD = re.compile(r"<details\b(?:(?!<details\b).)*?</details>", re.DOTALL)
_MARKUP = re.compile(r"<!--.*?-->|</?(?:sub|code)>|\*\*|[`\u200b]|^(?:- |> ?)")
_ROUTINE = ("#", "Ran on ")


class Result(Enum):
    CAUGHT = "caught"
    NOT_GREEN = "not green"
    GREEN = "green"
    WARNED = "warned"
    SILENT = "SILENT"
    FAILED = "FAILED"
    BROKEN = "BROKEN"


@dataclass(frozen=True)
class Observation:
    status: int
    comment: str = ""
    """Markdown. It is empty if the command saved no result."""
    last_words: str = ""
    """The last line on stderr, which is the reason for a refusal."""
    errors: Sequence[str] = ()
    """Each failing case's error, as `kind: message`.

    The kind is `budget` if time ran out even for the steady case. On so busy a machine, any change
    at all would be "not green".
    """
    about_the_machine: Sequence[str] = ()
    """The caveats that say nothing of the change, such as that the machine was busy."""


@dataclass(frozen=True)
class Score:
    scenario: Scenario
    result: Result
    evidence: str

    @property
    def is_excused(self) -> bool:
        return bool(self.scenario.limit) and self.result in (Result.SILENT, Result.FAILED)

    @property
    def is_fault(self) -> bool:
        return self.result in (Result.SILENT, Result.FAILED, Result.BROKEN) and not self.is_excused


def score(scenario: Scenario, seen: Observation, *, harmless: bool) -> Score:
    if breakage := _breakage(scenario, seen):
        return Score(scenario, Result.BROKEN, breakage)
    first, *rest = _visible_lines(seen.comment) or [seen.last_words]
    headline = first.partition(" · ")[0]  # The commits follow.
    ticked = "✅" in headline
    notes = [
        line
        for line in rest
        if not line.startswith(_ROUTINE) and line not in seen.about_the_machine
    ]
    if not harmless:
        notes = [line for line in notes if _matches(scenario.warning, line)]

    if seen.status and harmless:
        result = Result.FAILED
    elif seen.status == ExitStatus.REGRESSION:
        result = Result.CAUGHT
    elif seen.status or not ticked:
        result = Result.WARNED if harmless else Result.NOT_GREEN
    elif notes:
        return Score(scenario, Result.WARNED, notes[0])
    else:
        result = Result.GREEN if harmless else Result.SILENT
    return Score(scenario, result, headline)


def _breakage(scenario: Scenario, seen: Observation) -> str | None:
    """Say what went wrong by accident. Otherwise a typing mistake would read as a catch."""
    if seen.status not in list(ExitStatus) or "a bug in ci-bench" in seen.last_words:
        return f"exit status {seen.status}: {seen.last_words}"
    is_refusal = seen.status in (ExitStatus.USAGE, ExitStatus.INFRASTRUCTURE)
    if not (seen.comment or is_refusal):
        return f"exit status {seen.status} with no comment: {seen.last_words}"
    reasons = seen.errors if seen.comment else [seen.last_words]
    return next(
        (f"unexpected: {one}" for one in reasons if not _matches(scenario.error, one)), None
    )


def _matches(pattern: str, text: str) -> bool:
    return bool(pattern and re.search(pattern, text))


def _visible_lines(markdown: str) -> list[str]:
    folds = 1
    while folds:
        markdown, folds = _INNERMOST_FOLD.subn("", markdown)
    plain = (html.unescape(_MARKUP.sub("", line)) for line in markdown.splitlines())
    return [line.replace("<br>", "; ").strip() for line in plain if line.strip()]
