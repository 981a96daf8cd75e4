"""Searching commits for a slowdown, along first parents and into merges. It measures nothing.

A commit's level is its change against the first. A descent halves a span, keeping the half in which
the level moves more, until no commit inside it runs; then it judges the ends against each other.
A wrong level leads the descent to itself, so it shows there, and is measured again. Descents go on
until the confirmed steps add up to the whole slowdown.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

from ci_bench.bisect.lineage import Lineage
from ci_bench.bisect.model import Answer, MeasuredChange, Step
from ci_bench.git.export import submodules
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.measures import Measure
from ci_bench.report.wording import short_commit

MOST_DESCENTS = 6
MOST_SKIPS_IN_A_ROW = 16
"""Beyond this, the rest of a broken stretch is taken to be broken too."""
_NEGLIGIBLE_SHARE = 0.1
_SHARE_TO_BE_UNDER_WAY = 0.2

_Span = tuple[int, int]


class Unusable(Exception):
    """A commit does not build or run."""

    def __init__(self, commit: str, reason: str) -> None:
        super().__init__(reason)
        self.commit = commit


class Gauge(Protocol):
    """Compares two commits in fresh pairs. Raises Unusable."""

    def estimate(self, before: str, after: str, margin: float) -> MeasuredChange:
        """Measure the change with no more pairs than that margin takes."""

    def judge(self, before: str, after: str) -> MeasuredChange:
        """Measure the change as carefully as a check does."""

    def keep(self, commits: Collection[str]) -> None:
        """Learn that only these commits are likely to be asked for again."""


def search(
    line: Sequence[str],
    gauge: Gauge,
    total: MeasuredChange,
    threshold: float,
    hints: Collection[str] = (),
) -> Answer | None:
    """Find the steps that add up to `total`, the slowdown from the first commit to the last.

    Return None if that slowdown cannot be repeated. `hints` are commits to measure first, such as
    those around another case's slowdown.
    """
    return _Search(line, gauge, total, threshold).run(hints)


def unexplained(
    whole: MeasuredChange, parts: Collection[MeasuredChange], threshold: float
) -> float:
    """Return what the parts leave of the whole, or 0 if that is negligible or may be noise."""
    rest = whole.change - sum(part.change for part in parts)
    noise = math.hypot(whole.margin, *(part.margin for part in parts))
    negligible = max(noise, math.log1p(threshold), _NEGLIGIBLE_SHARE * abs(whole.change))
    return rest if abs(rest) > negligible else 0


class _Search:
    def __init__(
        self, line: Sequence[str], gauge: Gauge, total: MeasuredChange, threshold: float
    ) -> None:
        self._line, self._gauge, self._total, self._threshold = line, gauge, total, threshold
        self._last = len(line) - 1
        self._levels = {0: MeasuredChange(MeasureVerdict(verdict="same"), 0, 0), self._last: total}
        self._skipped: set[int] = set()
        self._judged: dict[_Span, MeasuredChange] = {}

    def run(self, hints: Collection[str]) -> Answer | None:
        with contextlib.suppress(Unusable):  # An end has stopped running: tell what is known.
            for position in range(1, self._last):
                if self._line[position] in hints:
                    self._place(position, self._total.change)
            self._descend()
        return self._answer() if self._total.result.verdict == "slower" else None

    def _descend(self) -> None:
        for descent in range(MOST_DESCENTS):
            # Where the steps add up to too much, something has won time back.
            sign = -1 if self._rest() < 0 else 1
            spans = [span for span in self._spans() if span not in self._judged]
            if not spans:
                return
            span = self._steepest(spans, sign)
            worth_it = max(math.log1p(self._threshold), _NEGLIGIBLE_SHARE * self._total.change)
            if descent and sign * self._move(span) < worth_it:
                return
            try:
                self._confirm(self._narrow(span, sign))
            except Unusable as error:
                self._skip(error)
            if descent == 0 and not self._is_explained():
                self._question_total()
            if self._is_explained() or self._total.result.verdict != "slower":
                return

    def _narrow(self, span: _Span, sign: int) -> _Span:
        while (middle := self._next_probe(span)) is not None:
            self._gauge.keep([self._line[position] for position in (0, *span)])
            if self._place(middle, self._move(span)):
                span = self._steepest([(span[0], middle), (middle, span[1])], sign)
        return span

    def _next_probe(self, span: _Span) -> int | None:
        """Return the middle of the gap that is likeliest to hold commits that run."""
        broken = sorted(position for position in self._skipped if span[0] < position < span[1])

        def promise(gap: _Span) -> float:
            untried = gap[1] - gap[0] - 1
            if gap[0] == span[0] or gap[1] == span[1]:
                return untried
            # Broken commits come in stretches, so what lies between them is likely broken too.
            return untried / len(broken) if len(broken) < MOST_SKIPS_IN_A_ROW else 0

        best = max(pairwise([span[0], *broken, span[1]]), key=promise)
        return sum(best) // 2 if promise(best) else None

    def _place(self, position: int, move: float) -> bool:
        try:
            self._levels[position] = self._estimate(position, move)
        except Unusable as error:
            self._skip(error)
        return position in self._levels

    def _estimate(self, position: int, move: float) -> MeasuredChange:
        return self._gauge.estimate(self._line[0], self._line[position], self._tolerance(move))

    def _tolerance(self, move: float) -> float:
        """Return a margin that is enough to tell on which side of such a move a commit lies."""
        return max(abs(move) / 3, self._threshold / 2)

    def _skip(self, error: Unusable) -> None:
        position = self._line.index(error.commit)
        if position in (0, self._last):
            raise error
        self._skipped.add(position)
        self._levels.pop(position, None)
        self._judged = {span: one for span, one in self._judged.items() if position not in span}

    def _confirm(self, span: _Span) -> None:
        judge = functools.partial(self._gauge.judge, *(self._line[end] for end in span))
        step, move = judge(), self._move(span)
        tolerance = max(self._tolerance(move), self._threshold)
        if abs(step.change - move) > tolerance:
            for end in filter(None, span):
                again = functools.partial(self._estimate, end, move / 2)
                self._levels[end] = _best_of_three(self._levels[end], again, tolerance)
            if abs(step.change - self._move(span)) > tolerance:
                step = _best_of_three(step, judge, tolerance)
        self._judged[span] = step

    def _question_total(self) -> None:
        again = functools.partial(self._gauge.judge, self._line[0], self._line[-1])
        self._total = _best_of_three(self._total, again, self._total.margin)
        self._levels[self._last] = self._total

    def _spans(self) -> list[_Span]:
        return list(pairwise(sorted(self._levels)))

    def _move(self, span: _Span) -> float:
        return self._levels[span[1]].change - self._levels[span[0]].change

    def _steepest(self, spans: Iterable[_Span], sign: int) -> _Span:
        return max(spans, key=lambda span: sign * self._move(span))

    def _confirmed(self, *verdicts: str) -> dict[_Span, MeasuredChange]:
        return {span: one for span, one in self._judged.items() if one.result.verdict in verdicts}

    def _lasting(self) -> tuple[dict[_Span, MeasuredChange], list[MeasuredChange]]:
        """Return the confirmed rises and falls, less those that cancel, as with a revert."""
        rises, falls = self._confirmed("slower"), []
        for place, fall in self._confirmed("faster").items():
            undone = MeasuredChange(fall.result, -fall.change, fall.margin)
            alike = [one for one in rises if not unexplained(undone, [rises[one]], self._threshold)]
            if alike:
                del rises[max((one for one in alike if one < place), default=min(alike))]
            else:
                falls.append(fall)
        return rises, falls

    def _rest(self) -> float:
        rises, falls = self._lasting()
        return unexplained(self._total, [*rises.values(), *falls], self._threshold)

    def _is_explained(self) -> bool:
        return bool(self._lasting()[0]) and not self._rest()

    def _answer(self) -> Answer:
        total, line = self._total, self._line
        rises = sorted(self._lasting()[0].items(), key=lambda rise: -rise[1].change)
        if not rises:
            return Answer(total.result, [], self._is_gradual(), self._suspects())
        steps = [
            Step(line[start], line[start + 1 : end + 1], one.result, one.change / total.change)
            for (start, end), one in rises
        ]
        return Answer(total.result, steps, unexplained(total, [rises[0][1]], self._threshold) > 0)

    def _is_gradual(self) -> bool:
        """Say whether commits were seen part way up. No step is not enough: noise can hide one."""
        total = self._total
        part_way = [
            one
            for one in self._levels.values()
            if one.margin < one.change < total.change - math.hypot(one.margin, total.margin)
        ]
        steepest = max(map(self._move, self._spans()))
        return len(part_way) >= 2 and steepest < (1 - _SHARE_TO_BE_UNDER_WAY) * total.change

    def _suspects(self) -> Sequence[str]:
        """Return the commits from where the level leaves good's until it nearly reaches bad's."""
        shares = {at: level.change / self._total.change for at, level in self._levels.items()}
        spans = self._spans()
        starts = [start for start, end in spans if shares[end] > _SHARE_TO_BE_UNDER_WAY]
        ends = [end for start, end in spans if shares[start] < 1 - _SHARE_TO_BE_UNDER_WAY]
        return self._line[min(starts, default=0) + 1 : max(ends) + 1]


def _best_of_three(
    first: MeasuredChange, measure: Callable[[], MeasuredChange], tolerance: float
) -> MeasuredChange:
    """Measure again, and a third time only if the second contradicts the first."""
    second = measure()
    if abs(second.change - first.change) <= tolerance:
        return second
    low, middle, high = sorted([first, second, measure()], key=lambda one: one.change)
    if min(middle.change - low.change, high.change - middle.change) <= tolerance:
        return middle
    # No two agree, so the machine is noisier than their own margins say.
    return replace(middle, margin=max(middle.margin, (high.change - low.change) / 2))


@dataclass(frozen=True)
class Blame:
    """Follows one slowdown along the first parents, and into the branch of a merge."""

    lineage: Lineage
    gauge: Gauge
    measure: Measure
    threshold: float
    hints: set[str]
    """The ends of the steps found so far, for any measure. It adds its own."""

    def follow(self, good: str, line: Sequence[str], total: MeasuredChange) -> Answer | None:
        """Search `line`, which starts with good, or else where the two histories part."""
        fork = None if line[0] == good else line[0]
        answer = self._search([good, *line] if fork else line, total)
        if answer is None:
            return None
        steps = [replace(step, diverged=step.commits[-1] == fork) for step in answer.steps]
        return replace(answer, steps=[self._look_inside(step) for step in steps])

    def _search(self, line: Sequence[str], total: MeasuredChange) -> Answer | None:
        answer = search(line, self.gauge, total, self.threshold, self.hints)
        for step in answer.steps if answer else ():
            self.hints.update((step.before, step.commits[-1]))
        return answer

    def _look_inside(self, step: Step) -> Step:
        if step.commit is None:
            return step
        tips = self.lineage.parents(step.commit)[1:]
        for tip in tips:
            with contextlib.suppress(Unusable):
                if inner := self._search_branch(step, tip):
                    return replace(inner, merge=step.commit)
        notes = self._submodule_moves(step.before, step.commit)
        if tips:
            notes.append("It is a merge, and no one commit of its branch was found to explain it.")
        return replace(step, notes=notes)

    def _search_branch(self, merge: Step, tip: str) -> Step | None:
        branch = self.lineage.line(merge.before, tip)
        if branch is None or len(branch) < 2:
            return None
        total = self.gauge.judge(branch[0], tip)
        answer = self._search(branch, total) if total.result.verdict == "slower" else None
        whole = MeasuredChange.of(merge.result, self.measure)
        for step in map(self._look_inside, answer.steps if answer else ()):
            part = MeasuredChange.of(step.result, self.measure)
            assert whole and part, "a step has a ratio"
            if self._is_new(step, merge) and unexplained(whole, [part], self.threshold) <= 0:
                return replace(step, share=merge.share * part.change / whole.change)
        return None

    def _is_new(self, step: Step, merge: Step) -> bool:
        """Say whether the step is the branch's own, and not one it merged from the main line."""
        last = step.commits[-1]
        sources = self.lineage.parents(last)[1:] or [last]
        return not all(self.lineage.holds(merge.before, one) for one in sources)

    def _submodule_moves(self, before: str, after: str) -> list[str]:
        old, new = (submodules(self.lineage.repository.root, commit) for commit in (before, after))
        return [
            f"It moves the submodule {path} from {short_commit(old[path])} to {short_commit(pin)}."
            for path, pin in new.items()
            if old.get(path, pin) != pin
        ]
