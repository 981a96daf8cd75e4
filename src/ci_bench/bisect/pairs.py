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
from ci_bench.measure.case_state import CaseState, Version
from ci_bench.measure.plan import BRIEF, PairPlan, SamplingPlan
from ci_bench.measure.pool import Side
from ci_bench.measure.progress import Progress
from ci_bench.measure.sampling import Audit
from ci_bench.measure.scheduler import Scheduler
from ci_bench.measure.survey import Survey
from ci_bench.model.run import Measurement
from ci_bench.report.wording import change, counted, short_commit


class SearchProgress(Progress):
    def start_pass(self, number: int, open_cases: int, cases: int) -> None:
        """Passes are too many to tell of; the line goes on naming the two commits."""

    def start_case(self, title: str, backend: str) -> None:
        self.still_waiting()

    def conclude(self, finding: str) -> None:
        """Unlike an activity, it stays on the terminal."""
        self.announce(finding)
        if sys.stderr.isatty():
            print(file=sys.stderr, flush=True)


class _SameFiles:
    """No commit falls back to its own benchmark, whose work may differ."""

    differ = False

    def use(self, version: Version) -> None:
        pass


@dataclass(frozen=True)
class Pairs:
    revisions: Revisions
    found: Survey
    policy: Policy
    progress: SearchProgress
    skipped: dict[str, str] = field(default_factory=dict)
    """Why, by commit."""

    def compare(
        self,
        before: str,
        after: str,
        series: Sequence[Measurement],
        enough: Callable[[SequentialTest], bool],
        audit: Audit = lambda side, modules: None,
    ) -> list[SequentialTest | Unusable]:
        """One for each series. Raises Unusable for a commit that does not build."""
        base, head = self._side(before), self._side(after)
        listings = self.found.inventory.listings
        trials = [
            CaseState(one, listings[one.case.file], one, base_has_case=True) for one in series
        ]
        as_in_a_check = PairPlan(trials, self.policy, None, head.project.settings.budget)

        def evidence(trial: CaseState) -> SequentialTest:
            assert trial.base
            alpha = self.policy.alpha((one.head for one in trials), None)
            return weigh(trial.base, trial.head, self.policy, alpha)

        def plan(waiting: Sequence[CaseState]) -> list[SamplingPlan | None]:
            return [
                effort or BRIEF if trial.paired and not enough(evidence(trial)) else None
                for trial, effort in zip(waiting, as_in_a_check(waiting), strict=True)
            ]

        self.progress.announce(f"measuring {short_commit(after)} against {short_commit(before)}")
        with self.found.devices.in_use(self.progress, {one.target for one in series}):
            both = base, _SameFiles()
            Scheduler(head, self.progress, both, audit, times_only=True).run(trials, plan)
        return [
            stoppage(before, trial.base) or stoppage(after, trial.head) or evidence(trial)
            for trial in trials
        ]

    def _side(self, commit: str) -> Side:
        try:
            return self.revisions.side(commit)
        except BaseUnusable as error:
            raise Unusable(commit, str(error)) from error


def stoppage(commit: str, series: Measurement | None) -> Unusable | None:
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
            [evidence] = pairs.compare(before, after, [self._series], enough)
            if isinstance(evidence, Unusable):
                raise evidence
            finding = evidence.verdict(self._measure)
            reading = MeasuredChange.of(finding, self._measure)
            if reading is None:
                raise Unusable(after, finding.reason or "the metric is missing")
        except Unusable as error:
            pairs.skipped[error.commit] = str(error)
            pairs.progress.conclude(f"skipping {short_commit(error.commit)}: {error}")
            raise
        pairs.progress.conclude(
            f"{short_commit(after)} against {short_commit(before)}: "
            f"{change(finding.ratio) or finding.verdict} in {counted(evidence.pairs, 'pair')}"
        )
        return reading
