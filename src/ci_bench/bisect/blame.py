"""Following one slowdown along the first parents, and into the branch of a merge."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ci_bench.bisect.lineage import Lineage
from ci_bench.bisect.model import Answer, Reading, Step
from ci_bench.bisect.search import Gauge, Unusable, search, unexplained
from ci_bench.git.export import submodules
from ci_bench.model.run import MetricSpec
from ci_bench.report.wording import short_commit


@dataclass(frozen=True)
class Blame:
    lineage: Lineage
    gauge: Gauge
    metric: MetricSpec | None
    threshold: float
    hints: set[str]
    """The ends of the steps found so far, for any measure. It adds its own."""

    def follow(self, good: str, line: Sequence[str], total: Reading) -> Answer | None:
        """`line` starts with good, or else where the histories of good and bad part."""
        fork = None if line[0] == good else line[0]
        answer = self._search([good, *line] if fork else line, total)
        if answer is None:
            return None
        steps = [replace(step, diverged=step.commits[-1] == fork) for step in answer.steps]
        return replace(answer, steps=[self._look_inside(step) for step in steps])

    def _search(self, line: Sequence[str], total: Reading) -> Answer | None:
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
        answer = self._search(branch, total) if total.finding.verdict == "slower" else None
        whole = Reading.of(merge.finding, self.metric)
        for step in map(self._look_inside, answer.steps if answer else ()):
            part = Reading.of(step.finding, self.metric)
            assert whole and part, "a step has a ratio"
            if self._is_new(step, merge) and unexplained(whole, [part], self.threshold) <= 0:
                return replace(step, share=merge.share * part.change / whole.change)
        return None

    def _is_new(self, step: Step, merge: Step) -> bool:
        """A branch that merged the main line took that line's older slowdowns with it."""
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
