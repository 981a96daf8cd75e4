"""What `bisect` found: for a terminal, as Markdown and as JSON."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

from rich.console import Console
from rich.text import Text

from ci_bench.bisect.model import Answer, Bisection, CaseMeasure, Step
from ci_bench.errors import ExitStatus
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.report.entries import METRIC_VERDICTS
from ci_bench.report.exports import finite, finite_range
from ci_bench.report.markdown import as_markdown, code
from ci_bench.report.wording import (
    change,
    change_range,
    counted,
    one_line,
    quantity,
    short_commit,
    shortened,
)

_MOST_LISTED = 20
_LONGEST_TEXT = 300
_SHARE_THAT_WAS_PARTLY_UNDONE = 1.5
_STATUS_STYLES = {ExitStatus.FINE: "bold green", ExitStatus.REGRESSION: "bold red"}

_Item = tuple[int, str]
"""A depth and a line."""


def print_bisection(bisection: Bisection, file: TextIO) -> None:
    """The verdict comes last, where the screen stops scrolling."""
    outline = _Outline(bisection, one_line, one_line)
    console = Console(file=file, soft_wrap=True)
    for title, items in [outline.scope(), *outline.background(), *outline.slowdowns()]:
        console.print(Text(title, "bold"))
        for depth, line in items:
            console.print(Text("  " * (depth + 1) + line))
        console.print()
    console.print(Text(outline.headline(), _STATUS_STYLES.get(bisection.status, "bold yellow")))


def render_bisection_markdown(bisection: Bisection) -> str:
    outline = _Outline(bisection, code, as_markdown)
    blocks = [f"### {outline.headline()}"]
    for title, items in [*outline.slowdowns(), outline.scope(), *outline.background()]:
        blocks.append(f"#### {title}")
        blocks.append("\n".join(f"{'  ' * depth}- {line}" for depth, line in items))
    return "\n\n".join(blocks)


@dataclass(frozen=True)
class _Outline:
    """All text that is not ours goes through `_name` or `_text`."""

    bisection: Bisection
    as_name: Callable[[str], str]
    as_text: Callable[[str], str]

    def headline(self) -> str:
        bisection = self.bisection
        good, bad = self._id(bisection.good), self._id(bisection.bad)
        if bisection.status == ExitStatus.FINE:
            return f"No slowdown: {bad} is not slower than {good}"
        if bisection.status == ExitStatus.INCONCLUSIVE:
            return f"Inconclusive: could not tell whether {bad} is slower than {good}"
        causes = {self._cause(answer) for _, answer in bisection.slowdowns}
        if len(causes) > 1:
            return f"{len(bisection.slowdowns)} slowdowns from {good} to {bad}, with several causes"
        return causes.pop()

    def scope(self) -> tuple[str, list[_Item]]:
        bisection = self.bisection
        runner = f", on {self._name(bisection.runner)}" if bisection.runner else ""
        return f"{counted(bisection.commits, 'commit')} along first parents{runner}", [
            (0, f"good: {self._commit(bisection.good)}"),
            (0, f"bad: {self._commit(bisection.bad)}"),
        ]

    def slowdowns(self) -> Iterator[tuple[str, list[_Item]]]:
        for measure, answer in self.bisection.slowdowns:
            sizes = self._sizes(measure, answer.result)
            yield self._measure(measure), [(0, f"From good to bad: {sizes}"), *self._answer(answer)]

    def background(self) -> Iterator[tuple[str, list[_Item]]]:
        bisection = self.bisection
        skipped = bisection.skipped.items()
        lists = {
            "Bad against good": [self._other(*one) for one in bisection.others],
            "Skipped": [f"{self._id(commit)}: {self._text(why)}" for commit, why in skipped],
            "Caveats": list(map(self._text, bisection.caveats)),
        }
        yield from ((title, _listed(0, lines)) for title, lines in lists.items() if lines)

    def _cause(self, answer: Answer) -> str:
        if answer.outcome == "spread":
            return "The slowdown is spread over several commits"
        if answer.outcome == "unconfirmed":
            return "Bad is slower than good, but no commit could be confirmed as the cause"
        step = answer.steps[0]
        if step.diverged:
            return "Bad lacks a gain that good made on its own branch"
        if step.commit:
            return f"The slowdown came with {self._commit(step.commit)}"
        return f"The slowdown came with one of {self._range(step.commits)}"

    def _answer(self, answer: Answer) -> Iterator[_Item]:
        if not answer.steps:
            finding = (
                "It is spread over several commits, and none was slower than its parent by itself"
                if answer.spread
                else "No commit could be confirmed against its parent"
            )
            yield 0, f"{finding}. Most of it arose in {self._range(answer.suspects)}."
        elif answer.spread:
            yield 0, "It is spread over several commits. The largest steps found:"
        for step in answer.steps:
            yield from self._step(step, with_share=answer.spread or len(answer.steps) > 1)

    def _step(self, step: Step, *, with_share: bool) -> Iterator[_Item]:
        before, last = self._id(step.before), self._id(step.commits[-1])
        against = f"{last} against {before}"
        if step.diverged:
            yield 0, f"Already slower where the histories part: {self._commit(step.commits[-1])}"
        elif step.commit:
            yield 0, f"Commit {self._name(step.commit)} {self._subject(step.commit)}".rstrip()
            against = f"Against its parent, {before}"
        else:
            yield 0, f"One of {self._range(step.commits)}; those that do not run hide which:"
            yield from _listed(1, [self._commit(commit) for commit in step.commits])
        yield 1, f"{against}: {_change(step.result)}"
        if step.share > _SHARE_THAT_WAS_PARTLY_UNDONE:
            yield 1, "Other commits won part of that back."
        elif with_share:
            yield 1, f"It explains about {min(step.share, 1):.0%} of the slowdown."
        if step.merge:
            yield 1, f"It came in with the merge {self._commit(step.merge)}"
        yield from ((1, self._text(note)) for note in step.notes)

    def _other(self, measure: CaseMeasure, finding: MeasureVerdict) -> str:
        verdict = (METRIC_VERDICTS if measure.metric else {}).get(finding.verdict, finding.verdict)
        details = [verdict, self._sizes(measure, finding), self._text(finding.reason or "")]
        return f"{self._measure(measure)}: {'; '.join(filter(None, details))}"

    def _sizes(self, measure: CaseMeasure, finding: MeasureVerdict) -> str:
        if finding.ratio is None:
            return ""
        unit = measure.metric.unit if measure.metric else "s"
        values = " → ".join(quantity(value, unit) for value in (finding.base_value, finding.value))
        return f"{_change(finding)}, {self._text(values)}"

    def _measure(self, measure: CaseMeasure) -> str:
        metric = f"{self._name(measure.metric.name)} of " if measure.metric else ""
        return f"{metric}{self._name(measure.case.id)} on {measure.backend}"

    def _range(self, commits: Sequence[str]) -> str:
        if len(commits) == 1:
            return self._id(commits[0])
        return f"{len(commits):,} commits, {self._id(commits[0])} to {self._id(commits[-1])}"

    def _commit(self, commit: str) -> str:
        return f"{self._id(commit)} {self._subject(commit)}".rstrip()

    def _subject(self, commit: str) -> str:
        return self._text(self.bisection.subjects.get(commit, ""))

    def _id(self, commit: str) -> str:
        return self._name(short_commit(commit))

    def _name(self, name: str) -> str:
        return str(self.as_name(shortened(name, _LONGEST_TEXT)))

    def _text(self, text: str) -> str:
        return str(self.as_text(shortened(text, _LONGEST_TEXT)))


def _change(finding: MeasureVerdict) -> str:
    interval = change_range(finding.interval)
    return change(finding.ratio) + (f" (95%: {interval})" if interval else "")


def _listed(depth: int, lines: Sequence[str]) -> list[_Item]:
    rest = len(lines) - _MOST_LISTED
    shown = [*lines[:_MOST_LISTED], *([f"and {rest:,} more"] if rest > 0 else [])]
    return [(depth, line) for line in shown]


def render_bisection_json(bisection: Bisection) -> str:
    rows = [_json_row(measure, answer.result, answer) for measure, answer in bisection.slowdowns]
    document = {
        "good": bisection.good,
        "bad": bisection.bad,
        "rows": rows + [_json_row(measure, finding, None) for measure, finding in bisection.others],
        "skipped": [{"commit": commit, "reason": why} for commit, why in bisection.skipped.items()],
        "caveats": bisection.caveats,
    }
    return json.dumps(document, indent=2, allow_nan=False)


def _json_row(
    measure: CaseMeasure, finding: MeasureVerdict, answer: Answer | None
) -> dict[str, object]:
    steps = answer.steps if answer else []
    return {
        "id": measure.case.id,
        "backend": measure.backend,
        "metric": measure.metric and measure.metric.name,
        "verdict": finding.verdict,
        "ratio": finite(finding.ratio),
        "interval": finite_range(finding.interval),
        "reason": finding.reason,
        "outcome": answer and answer.outcome,
        "commit": steps[0].commit if steps else None,
        "steps": list(map(_json_step, steps)),
        "suspects": answer.suspects if answer else [],
    }


def _json_step(step: Step) -> dict[str, object]:
    return {
        "before": step.before,
        "commits": [] if step.diverged else step.commits,
        "merge": step.merge,
        "ratio": finite(step.result.ratio),
        "interval": finite_range(step.result.interval),
        "share": step.share,
    }
