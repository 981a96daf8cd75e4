"""Comparing any two commits in pairs."""

import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from ci_bench.bisect.model import (
    CaseMeasure,
    MeasuredChange,
    gives_a_level,
    gives_verdicts,
)
from ci_bench.bisect.revisions import Revisions
from ci_bench.bisect.search import Unusable
from ci_bench.judge.paired import weigh
from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import SequentialTest
from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.plan import BRIEF, PairPlanner, SamplingPlan
from ci_bench.measure.progress import Progress
from ci_bench.measure.sampling import Audit
from ci_bench.measure.scheduler import Scheduler
from ci_bench.measure.survey import Survey
from ci_bench.model.run import Measurement
from ci_bench.report.wording import change, counted, short_commit


class SearchProgress(Progress):
    def start_pass(self, open_cases: int, cases: int) -> None:
        """Keep naming the two commits, since the passes are too many to mention."""

    def start_case(self, label: str, seconds_left: Callable[[], float | None]) -> None:
        self.still_waiting()

    def conclude(self, finding: str) -> None:
        """Print a line that stays on the terminal, where the next activity would replace it."""
        self.announce(finding)
        if sys.stderr.isatty():
            print(file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Pairs:
    revisions: Revisions
    found: Survey
    policy: Policy
    progress: SearchProgress
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each of these commits could not be measured."""

    def compare(
        self,
        before: str,
        after: str,
        series: Sequence[Measurement],
        enough: Callable[[SequentialTest], bool],
        audit: Audit = lambda checkout, modules: None,
    ) -> list[SequentialTest | Unusable]:
        """Measure each series until `enough` says so. Raise Unusable if a commit does not build."""
        base, head = self._checkout(before), self._checkout(after)
        listings, traits_of = self.found.inventory.listings, self.found.devices.traits_of
        states = [
            CaseState(
                one, listings[one.case.file], one, base_has_case=True, device=traits_of(one.runs_on)
            )
            for one in series
        ]
        as_in_a_check = PairPlanner(states, self.policy, None, self.revisions.pool.settings.budget)

        def test(state: CaseState) -> SequentialTest:
            assert state.base
            alpha = self.policy.alpha((one.head for one in states), None)
            return weigh(state.base, state.head, self.policy, alpha)

        def plan(waiting: Sequence[CaseState]) -> list[SamplingPlan | None]:
            return [
                planned or BRIEF if state.paired and not enough(test(state)) else None
                for state, planned in zip(waiting, as_in_a_check(waiting), strict=True)
            ]

        self.progress.announce(f"measuring {short_commit(after)} against {short_commit(before)}")
        with self.found.devices.in_use(self.progress, {one.runs_on for one in series}):
            scheduler = Scheduler(self.revisions.pool, head, base, audit=audit, inspect=False)
            scheduler.run(states, plan)
        return [
            why_unusable(before, state.base) or why_unusable(after, state.head) or test(state)
            for state in states
        ]

    def _checkout(self, commit: str) -> Checkout:
        try:
            return self.revisions.checkout(commit)
        except BaseUnusable as error:
            raise Unusable(commit, str(error)) from error


def why_unusable(commit: str, series: Measurement | None) -> Unusable | None:
    if series and series.error:
        return Unusable(commit, series.error.message)
    if series and series.skipped is not None:
        return Unusable(commit, f"the benchmark is skipped: {series.skipped}")
    return None


class PairedGauge:
    """Answers a search's questions about one measure."""

    def __init__(self, pairs: Pairs, measure: CaseMeasure) -> None:
        self._pairs, self._measure = pairs, measure.measure
        self._series = Measurement(case=measure.case, backend=measure.backend)

    def estimate(self, before: str, after: str, margin: float) -> MeasuredChange:
        return self._read(before, after, lambda one: gives_a_level(one, self._measure, margin))

    def judge(self, before: str, after: str) -> MeasuredChange:
        return self._read(before, after, lambda one: gives_verdicts(one, [self._measure]))

    def keep(self, commits: Collection[str]) -> None:
        self._pairs.revisions.keep(commits)

    def _read(
        self, before: str, after: str, enough: Callable[[SequentialTest], bool]
    ) -> MeasuredChange:
        pairs = self._pairs
        try:
            [test] = pairs.compare(before, after, [self._series], enough)
            if isinstance(test, Unusable):
                raise test
            verdict = test.verdict(self._measure)
            measured = MeasuredChange.of(verdict, self._measure)
            if measured is None:
                raise Unusable(after, verdict.reason or "the metric is missing")
        except Unusable as error:
            pairs.skipped[error.commit] = str(error)
            pairs.progress.conclude(f"skipping {short_commit(error.commit)}: {error}")
            raise
        pairs.progress.conclude(
            f"{short_commit(after)} against {short_commit(before)}: "
            f"{change(verdict.ratio) or verdict.verdict} in {counted(test.pairs, 'pair')}"
        )
        return measured
