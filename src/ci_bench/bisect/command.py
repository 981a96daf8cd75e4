"""Confirming that bad is slower than good, and searching for each slowdown."""

from collections.abc import Iterator, Sequence

from ci_bench.bisect.lineage import Lineage
from ci_bench.bisect.model import (
    Answer,
    Bisection,
    CaseMeasure,
    MeasuredChange,
    gives_verdicts,
)
from ci_bench.bisect.pairs import PairedGauge, Pairs, SearchProgress, why_unusable
from ci_bench.bisect.revisions import Revisions
from ci_bench.bisect.search import Blame, Unusable
from ci_bench.check.request import Request, base_settings
from ci_bench.config.settings import Settings
from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.git.repository import Repository
from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import SequentialTest
from ci_bench.measure.base_run import changed_pins
from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.pool import WorkerPool
from ci_bench.measure.survey import Survey, survey
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.measures import Measure
from ci_bench.model.record import name_some
from ci_bench.model.run import Measurement
from ci_bench.report.wording import change, short_commit

MOST_SEARCHES = 10

_Judged = tuple[CaseMeasure, MeasureVerdict]


def bisect(request: Request, good: str, bad: str) -> Bisection:
    project, selection = request.project, request.selection
    lineage = Lineage(Repository.require(project.root))
    files = selection.files(project.root)
    if not (files or selection.commands):
        raise UsageError(f"found no bench_*.py file {selection.describe()}, under {project.root}")

    def settings_at(commit: str) -> Settings:
        return base_settings(request, commit)

    progress = SearchProgress()
    try:
        progress.announce("finding the commits")
        start, line = _find_line(lineage, good, bad)
        with WorkerPool(project, selection.sweep, progress) as pool:
            revisions = Revisions(pool, files, settings_at, selection.wanted_commands)
            return _Bisect(request, lineage, revisions, progress, start, line).run(files)
    finally:
        progress.clear()


def _find_line(lineage: Lineage, good: str, bad: str) -> tuple[str, list[str]]:
    """Good's commit, and the first parents that lead to bad's."""
    end = lineage.find("--bad", bad)
    start = lineage.find("--good", good, near=[end])
    if start == end:
        raise UsageError(f"--good {good} and --bad {bad} are the same commit")
    line = lineage.line(start, end)
    if line is None:
        raise UsageError(f"--good {good} shares no history with the first parents of --bad {bad}")
    if len(line) == 1:
        raise UsageError(f"--bad {bad} is an ancestor of --good {good}; good is the older one")
    return start, line


class _Bisect:
    def __init__(
        self,
        request: Request,
        lineage: Lineage,
        revisions: Revisions,
        progress: SearchProgress,
        good: str,
        line: Sequence[str],
    ) -> None:
        self._request, self._lineage = request, lineage
        self._revisions, self._progress = revisions, progress
        self._good, self._bad, self._line = good, line[-1], line
        self._caveats: list[str] = []
        if line[0] != good:
            self._caveats.append(
                "Good is not among the first parents of bad. The search starts at "
                f"{short_commit(line[0])}, the newest of them that good holds."
            )

    def run(self, files: Sequence[str]) -> Bisection:
        self._build_ends()
        self._progress.announce("finding benchmarks and backends")
        pool, bad = self._revisions.pool, self._revisions.checkout(self._bad)
        found = survey(pool, bad, self._request.selection, files)
        settings = self._request.project.settings
        pairs = Pairs(self._revisions, found, Policy(settings.threshold), self._progress)
        slowdowns, others = self._search(pairs, self._judge_ends(pairs))
        commits = {self._good, *self._line, *pairs.skipped}
        for _, answer in slowdowns:
            commits.update(one for step in answer.steps for one in (step.before, *step.commits))
        return Bisection(
            good=self._good,
            bad=self._bad,
            commits=len(self._line) - 1,
            runner=settings.runner,
            slowdowns=slowdowns,
            others=others,
            skipped=pairs.skipped,
            subjects=self._lineage.subjects(commits),
            caveats=[*self._caveats, *found.devices.notes],
        )

    def _build_ends(self) -> None:
        for ready in (self._revisions.build, self._revisions.checkout):
            for name, commit in (("good", self._good), ("bad", self._bad)):
                try:
                    ready(commit)
                except BaseUnusable as error:
                    message = f"{name}, {short_commit(commit)}, cannot be built: {error}"
                    raise InfrastructureError(message) from error
        if self._revisions.took_over_the_environment():
            warning = "The setup command installed an old commit into your environment"
            self._progress.conclude(f"warning: {warning}")  # In case there is no report.
            self._caveats.append(f"{warning}: run it again in the working tree.")

    def _judge_ends(self, pairs: Pairs) -> list[_Judged]:
        series = self._series(pairs.found)
        stopped = [(one, why) for one in series if (why := why_unusable(self._bad, one))]
        runnable = [one for one in series if not why_unusable(self._bad, one)]
        good, bad = map(self._revisions.checkout, (self._good, self._bad))
        changed = self._lineage.changed(self._good, self._bad)
        outcomes = pairs.compare(
            self._good,
            self._bad,
            runnable,
            lambda test: gives_verdicts(test, _measures_of(test)),
            self._revisions.audit(good, bad, changed),
        )
        judged = [
            each
            for one, outcome in [*zip(runnable, outcomes, strict=True), *stopped]
            for each in self._findings(one, outcome)
        ]
        if not any(finding.verdict == "slower" for _, finding in judged):
            shared = good.python == bad.python
            pins = changed_pins(changed, good.root, bad.root) if shared else []
            self._tell_what_was_not_compared(changed, pins)
        return judged

    def _series(self, found: Survey) -> list[Measurement]:
        for one in found.series:
            if one.error and one.error.kind == "unavailable":
                raise InfrastructureError(f"{one.backend} is unavailable: {one.error.message}")
        if not (found.selection.patterns or found.selection.tags):
            return found.series  # A file that bad cannot import holds cases that were asked for.
        cases = [one for one in found.series if not one.case.is_whole_file]
        if cases and (unread := [one.case.file for one in found.series if one.error]):
            self._caveats.append(f"Left out, as bad cannot import them: {name_some(unread)}.")
        return cases or found.series

    def _findings(
        self, series: Measurement, outcome: SequentialTest | Unusable
    ) -> Iterator[_Judged]:
        case, backend = series.case, series.backend
        if isinstance(outcome, SequentialTest):
            for measure in _measures_of(outcome):
                yield CaseMeasure(case, backend, measure), outcome.verdict(measure)
        elif series.skipped is not None:
            yield (
                CaseMeasure(case, backend),
                MeasureVerdict(verdict="skipped", reason=series.skipped),
            )
        else:
            end = "good" if outcome.commit == self._good else "bad"
            reason = f"it does not run on {end}: {outcome}"
            yield CaseMeasure(case, backend), MeasureVerdict(verdict="error", reason=reason)

    def _tell_what_was_not_compared(self, changed: Sequence[str], pins: Sequence[str]) -> None:
        if edited := sorted(set(changed).intersection(self._revisions.benchmark_paths)):
            self._caveats.append(
                f"Good and bad differ in {name_some(edited)}, but both ran the working tree's "
                "benchmark code."
            )
        if pins:
            self._caveats.append(
                f"Good and bad differ in {name_some(pins)}, but ran in one environment. To judge a "
                "change of dependencies, use the setup and python settings."
            )

    def _search(
        self, pairs: Pairs, judged: Sequence[_Judged]
    ) -> tuple[list[tuple[CaseMeasure, Answer]], list[_Judged]]:
        slower = [
            (measure, reading)
            for measure, finding in judged
            if finding.verdict == "slower"
            and (reading := MeasuredChange.of(finding, measure.measure))
        ]
        slower.sort(key=lambda one: -one[1].change)
        others = [
            (
                measure,
                total.result.model_copy(update={"reason": "not searched; choose it with -k"}),
            )
            for measure, total in slower[MOST_SEARCHES:]
        ] + [one for one in judged if one[1].verdict != "slower"]
        slowdowns = []
        hints: set[str] = set()
        for measure, total in slower[:MOST_SEARCHES]:
            self._progress.conclude(
                f"{measure.title} on {measure.backend}: {change(total.result.ratio)} from good "
                "to bad; searching"
            )
            threshold = pairs.policy.threshold_for(measure.case, None)
            blame = Blame(
                self._lineage, PairedGauge(pairs, measure), measure.measure, threshold, hints
            )
            if answer := blame.follow(self._good, self._line, total):
                slowdowns.append((measure, answer))
            else:
                doubt = {"verdict": "unclear", "reason": "it was slower once, and not again"}
                others.insert(0, (measure, total.result.model_copy(update=doubt)))
        return slowdowns, others


def _measures_of(test: SequentialTest) -> list[Measure]:
    """Leave out wall time for a case that gives only a number of its own."""
    wall_time, *others = test.head.sampled_measures
    return others if others and not test.head.process_medians() else [wall_time, *others]
