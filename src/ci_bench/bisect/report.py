"""What `bisect` found: for a terminal, as Markdown and as JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

from ci_bench.bisect.model import Answer, Bisection, CaseMeasure, Step
from ci_bench.errors import ExitStatus
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.report.document import (
    Block,
    Code,
    Inline,
    Item,
    List,
    Paragraph,
    Section,
    Style,
    Text,
    item,
    joined,
)
from ci_bench.report.entries import measure_name, verdict_word
from ci_bench.report.exports import finite, finite_range
from ci_bench.report.listings import status_style
from ci_bench.report.markdown import to_markdown
from ci_bench.report.terminal import print_document
from ci_bench.report.wording import (
    change,
    change_range,
    counted,
    quantity,
    short_commit,
    shortened,
)

_MOST_LISTED = 20
_LONGEST_TEXT = 300
_SHARE_THAT_WAS_PARTLY_UNDONE = 1.5


def print_bisection(bisection: Bisection, file: TextIO) -> None:
    """Print what was found. The verdict comes last, where the screen stops scrolling."""
    outline = _Outline(bisection)
    verdict = Paragraph(outline.headline(), Style.STRONG | status_style(bisection.status))
    blocks: list[Block] = [outline.scope(), *outline.background(), *outline.slowdowns(), verdict]
    print_document(blocks, file, wrap=False)


def render_bisection_markdown(bisection: Bisection) -> str:
    outline = _Outline(bisection)
    sections = [*outline.slowdowns(), outline.scope(), *outline.background()]
    return to_markdown([Section(outline.headline(), sections, level=3)])


@dataclass(frozen=True)
class _Outline:
    """The parts of the document, which each format puts in its own order."""

    bisection: Bisection

    def headline(self) -> Inline:
        bisection = self.bisection
        good, bad = _id(bisection.good), _id(bisection.bad)
        if bisection.status == ExitStatus.FINE:
            return "No slowdown: ", bad, " is not slower than ", good
        if bisection.status == ExitStatus.INCONCLUSIVE:
            return "Inconclusive: could not tell whether ", bad, " is slower than ", good
        causes = {self._cause(answer) for _, answer in bisection.slowdowns}
        if len(causes) > 1:
            count = len(bisection.slowdowns)
            return f"{count} slowdowns from ", good, " to ", bad, ", with several causes"
        return causes.pop()

    def scope(self) -> Section:
        bisection = self.bisection
        runner = (", on ", _name(bisection.runner)) if bisection.runner else ()
        ends = [("good: ", self._commit(bisection.good)), ("bad: ", self._commit(bisection.bad))]
        title = f"{counted(bisection.commits, 'commit')} along first parents", runner
        return Section(title, [_list(ends)])

    def slowdowns(self) -> Iterator[Section]:
        for subject, answer in self.bisection.slowdowns:
            overall = item(("From good to bad: ", _sizes(subject, answer.result)))
            yield Section(_title(subject), [List([overall, *self._answer(answer)])])

    def background(self) -> list[Section]:
        bisection = self.bisection
        others = [_other(subject, result) for subject, result in bisection.others]
        skipped = [(_id(commit), ": ", _text(why)) for commit, why in bisection.skipped.items()]
        return [
            Section("Bad against good", [_list(others)]),
            Section("Skipped", [_list(skipped)]),
            Section("Caveats", [_list(list(map(_text, bisection.caveats)))]),
        ]

    def _cause(self, answer: Answer) -> Inline:
        if answer.outcome == "spread":
            return "The slowdown is spread over several commits"
        if answer.outcome == "unconfirmed":
            return "Bad is slower than good, but no commit could be confirmed as the cause"
        step = answer.steps[0]
        if step.diverged:
            return "Bad lacks a gain that good made on its own branch"
        if step.commit:
            return "The slowdown came with ", self._commit(step.commit)
        return "The slowdown came with one of ", _range(step.commits)

    def _answer(self, answer: Answer) -> Iterator[Item]:
        if not answer.steps:
            opening = (
                "It is spread over several commits, and none was slower than its parent by itself"
                if answer.spread
                else "No commit could be confirmed against its parent"
            )
            yield item((f"{opening}. Most of it arose in ", _range(answer.suspects), "."))
        elif answer.spread:
            yield item("It is spread over several commits. The largest steps found:")
        for step in answer.steps:
            yield self._step(step, with_share=answer.spread or len(answer.steps) > 1)

    def _step(self, step: Step, *, with_share: bool) -> Item:
        before, last = _id(step.before), step.commits[-1]
        against: Inline = (_id(last), " against ", before)
        candidates: list[Inline] = []
        line: Inline
        if step.diverged:
            line = "Already slower where the histories part: ", self._commit(last)
        elif step.commit:
            line = joined(" ", ["Commit", _name(step.commit), self._commit_subject(step.commit)])
            against = "Against its parent, ", before
        else:
            line = "One of ", _range(step.commits), "; those that do not run hide which:"
            candidates = list(map(self._commit, step.commits))
        details: list[Inline] = [(against, f": {_change(step.result)}")]
        if step.share > _SHARE_THAT_WAS_PARTLY_UNDONE:
            details.append("Other commits won part of that back.")
        elif with_share:
            details.append(f"It explains about {min(step.share, 1):.0%} of the slowdown.")
        if step.merge:
            details.append(("It came in with the merge ", self._commit(step.merge)))
        details += map(_text, step.notes)
        return item(line, List([*_list(candidates).items, *map(item, details)]))

    def _commit(self, commit: str) -> Inline:
        return joined(" ", [_id(commit), self._commit_subject(commit)])

    def _commit_subject(self, commit: str) -> Text:
        return _text(self.bisection.subjects.get(commit, ""))


def _other(subject: CaseMeasure, result: MeasureVerdict) -> Inline:
    verdict = verdict_word(subject.measure, result.verdict)
    details = [verdict, _sizes(subject, result), _text(result.reason or "")]
    return _title(subject), ": ", joined("; ", details)


def _sizes(subject: CaseMeasure, result: MeasureVerdict) -> Inline:
    if result.ratio is None:
        return ""
    unit = subject.measure.unit
    values = " → ".join(quantity(value, unit) for value in (result.base_value, result.value))
    return f"{_change(result)}, ", _text(values)


def _title(subject: CaseMeasure) -> Inline:
    metric = measure_name(subject.measure)
    return (
        metric and (_name(metric), " of "),
        _name(subject.case.id),
        " on ",
        _text(subject.backend),
    )


def _change(result: MeasureVerdict) -> str:
    interval = change_range(result.interval)
    return change(result.ratio) + (f" (95%: {interval})" if interval else "")


def _range(commits: Sequence[str]) -> Inline:
    if len(commits) == 1:
        return _id(commits[0])
    return f"{len(commits):,} commits, ", _id(commits[0]), " to ", _id(commits[-1])


def _list(lines: Sequence[Inline]) -> List:
    """List the first lines, and count the rest."""
    rest = len(lines) - _MOST_LISTED
    shown = [*lines[:_MOST_LISTED], *([f"and {rest:,} more"] if rest > 0 else [])]
    return List(list(map(item, shown)))


def _id(commit: str) -> Code:
    return Code(short_commit(commit))


def _name(name: str) -> Code:
    return Code(shortened(name, _LONGEST_TEXT))


def _text(text: str) -> Text:
    return Text(shortened(text, _LONGEST_TEXT))


def render_bisection_json(bisection: Bisection) -> str:
    rows = [_json_row(subject, answer.result, answer) for subject, answer in bisection.slowdowns]
    document = {
        "good": bisection.good,
        "bad": bisection.bad,
        "rows": rows + [_json_row(subject, result, None) for subject, result in bisection.others],
        "skipped": [{"commit": commit, "reason": why} for commit, why in bisection.skipped.items()],
        "caveats": bisection.caveats,
    }
    return json.dumps(document, indent=2, allow_nan=False)


def _json_row(
    subject: CaseMeasure, result: MeasureVerdict, answer: Answer | None
) -> dict[str, object]:
    steps = answer.steps if answer else []
    return {
        "id": subject.case.id,
        "backend": subject.backend,
        "metric": measure_name(subject.measure) or None,
        "verdict": result.verdict,
        "ratio": finite(result.ratio),
        "interval": finite_range(result.interval),
        "reason": result.reason,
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
