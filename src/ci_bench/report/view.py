"""The view that every format is made from. It sorts and words verdicts, and makes none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone

from ci_bench.errors import ExitStatus, UsageError
from ci_bench.judge.acceptance import AcceptedRow
from ci_bench.judge.outcome import Outcome, unjudged_in
from ci_bench.model.comparison import Comparison, Row, RowVerdict
from ci_bench.model.measures import Measure
from ci_bench.model.run import Run
from ci_bench.report.cases import CaseEntry, Cases, Topic, by_interest, case_entries
from ci_bench.report.clocks import goes_with_wall_time
from ci_bench.report.entries import (
    ErrorEntry,
    FunctionEntry,
    Labels,
    MeasureEntry,
    OutputEntry,
    error_entry,
    group_errors,
    measure_entry,
    output_entries,
    reproduce_commands,
    slowdown_entry,
    unjudged_entry,
)
from ci_bench.report.merge import Absence, SourcedRow, merge
from ci_bench.report.source_links import SourceLinks
from ci_bench.report.summary import (
    BackendStatus,
    Counts,
    backend_statuses,
    count,
    durations,
    headline,
    not_judged,
    runner_outcomes,
)

_REPRODUCED = 3
"""How many regressions get a command, and how many errors."""

_Judged = tuple[SourcedRow, RowVerdict]
"""The verdict on one measure, with its row."""


@dataclass(frozen=True)
class Report:
    """All that any format shows. Its text is not escaped: each renderer does that its own way.

    The lists of measures are for users' templates. Our own sections show `cases`.
    """

    outcome: Outcome
    headline: str
    counts: Counts
    compared: bool
    """False where every file is a lone run."""
    commit: str | None
    dirty: bool
    base_commit: str | None
    """None where the files name none, or several."""
    measured_at: datetime
    absences: list[Absence]
    errors: list[ErrorEntry]
    """Unavailable backends, then new errors."""
    backends: list[BackendStatus]
    regressions: list[MeasureEntry]
    """Worst first."""
    accepted: list[MeasureEntry]
    outputs: list[OutputEntry]
    """The changed outputs, which fail nothing."""
    unjudged: list[MeasureEntry]
    """What has no verdict, with the worst estimate first. `others` holds these too."""
    omissions: list[str]
    """What went unjudged and has no row, in sentences. `caveats` holds these too."""
    not_benchmarked: list[FunctionEntry]
    caveats: list[str]
    commands: list[str]
    thresholds: str
    """A phrase that names the thresholds which the regressions went past."""
    improvements: list[MeasureEntry]
    """Best first."""
    known_errors: list[ErrorEntry]
    others: list[MeasureEntry]
    """Every other measure, with the fixed and the unclear first."""
    cases: Cases
    repeats: list[str]
    """The caveats that say no more than the cases that are not judged."""
    rows: list[SourcedRow]
    links: SourceLinks
    durations: list[str]
    """A sentence for each job that tells how long it took, and on what."""

    @property
    def status(self) -> ExitStatus:
        return self.outcome.status

    @property
    def beside_headline(self) -> str:
        """The count of what was not judged, where the headline is taken up by problems."""
        number = len(self.cases["unjudged"]) + len(self.omissions)
        return not_judged(number) if self.outcome.problems else ""

    @property
    def warnings(self) -> list[str]:
        """The caveats that the list of what was not judged does not tell."""
        return [one for one in self.caveats if one not in (*self.omissions, *self.repeats)]

    def cases_under(self, topic: Topic) -> list[CaseEntry]:
        """List a topic's cases that still have a measure in its list, which may have been cut."""
        measures: list[MeasureEntry] = getattr(self, topic)
        # A time that improved but can fail nothing is among the improved measures.
        listed = {one.row for one in measures + (self.improvements if topic == "others" else [])}
        return [case for key, case in self.cases[topic].items() if key in listed]

    def cases_of(self, measures: Iterable[MeasureEntry]) -> list[CaseEntry]:
        """List the case of each measure once, whatever its topic."""
        keys = dict.fromkeys(one.row for one in measures)
        found = ([cases[key] for cases in self.cases.values() if key in cases] for key in keys)
        return [entries[0] for entries in found if entries]

    def by_case(self) -> "Report":
        """Keep one measure of each case, so that a list is cut and counted by cases."""
        leads = {topic: [one.lead for one in cases.values()] for topic, cases in self.cases.items()}
        return replace(self, **leads)  # type: ignore[arg-type]


def build_report(
    results: Sequence[Run | Comparison],
    absences: Sequence[Absence] = (),
    dashboard_url: str | None = None,
    repository_url: str | None = None,
) -> Report:
    if not results and not absences:
        raise UsageError("there are no results to report")
    merged = merge(results, absences)
    rows, sources = merged.rows, merged.sources
    labels = Labels(rows, runners=len({source.head.runner for source in sources}) + len(absences))
    links = SourceLinks(repository_url)
    counts = count(one.row for one in rows)
    outcomes = runner_outcomes(merged)
    gaps = [Outcome.of_gap(absence.state) for absence in absences]
    omitted = Outcome(unjudged=len(merged.omissions))
    outcome = Outcome.combined([*(outcome for _, outcome in outcomes), *gaps, omitted])
    compared = merged.compared
    base_commits = {source.base_commit for source in sources if source.base_commit}

    unavailable = group_errors(one for one in rows if one.row.unavailable)
    broken = group_errors(one for one in rows if one.row.newly_broken)
    known = group_errors(one for one in rows if one.row.known and not one.row.unavailable)
    slower, faster, others = _sorted_measures(rows)
    accepted = [measure for measure in slower if isinstance(measure[0].row, AcceptedRow)]
    slower = [measure for measure in slower if measure[0].row.regressed]
    unjudged = [(one, result) for one in rows if compared for result in unjudged_in(one.row)]
    unjudged.sort(key=lambda measure: -measure[1].cost)
    regressed = list({id(one): one for one, _ in slower}.values())
    failing = [
        result.measure for one in regressed for result in one.row.verdicts if _can_fail(result)
    ]
    reproduced = regressed[:_REPRODUCED] + [group[0] for _, group in broken[:_REPRODUCED]]
    reproduced = reproduced or [one for one in rows if one.row.output_change][:_REPRODUCED]

    def entries(measures: Iterable[_Judged]) -> list[MeasureEntry]:
        return [measure_entry(one, result, labels) for one, result in measures]

    def slowdowns(measures: Iterable[_Judged]) -> list[MeasureEntry]:
        return [slowdown_entry(*measure, labels, links, dashboard_url) for measure in measures]

    return Report(
        outcome=outcome,
        headline=headline(merged, outcomes, counts, labels, absences, outcome.unjudged),
        counts=counts,
        compared=compared,
        commit=next((source.head.commit for source in sources if source.head.commit), None),
        dirty=any(source.head.dirty for source in sources),
        base_commit=base_commits.pop() if len(base_commits) == 1 else None,
        measured_at=sources[0].head.time if sources else datetime.now(timezone.utc),
        absences=list(absences),
        errors=[error_entry(*group, labels, links) for group in unavailable + broken],
        backends=backend_statuses(merged, absences),
        regressions=slowdowns(slower),
        accepted=slowdowns(accepted),
        outputs=output_entries(rows, labels, links),
        unjudged=[unjudged_entry(one, result, labels) for one, result in unjudged],
        omissions=merged.omissions,
        not_benchmarked=[FunctionEntry(one.file, one.function) for one in merged.not_benchmarked],
        caveats=merged.caveats,
        commands=reproduce_commands(reproduced),
        thresholds=" and ".join(sorted(set(map(_threshold_of, failing)), reverse=True)),
        improvements=entries(faster),
        known_errors=[error_entry(*group, labels, links) for group in known],
        others=entries(others),
        cases=case_entries(rows, labels, links, dashboard_url, compared=compared),
        repeats=merged.repeats,
        rows=rows,
        links=links,
        durations=durations([source.head for source in sources]),
    )


def _sorted_measures(
    rows: Iterable[SourcedRow],
) -> tuple[list[_Judged], list[_Judged], list[_Judged]]:
    """Split the measures into the slower, the faster and the rest, each in its order."""
    measures = [
        (one, result)
        for one in rows
        if not one.row.error
        for result in one.row.verdicts
        if not _goes_with_the_time(one.row, result)
    ]
    slower = [measure for measure in measures if _can_fail(measure[1])]
    faster = [measure for measure in measures if measure[1].verdict == "faster"]
    others = [one for one in measures if one[1].verdict != "faster" and not _can_fail(one[1])]
    slower.sort(key=lambda measure: -measure[1].cost)
    faster.sort(key=lambda measure: measure[1].cost)
    others.sort(key=lambda measure: by_interest(measure[1].verdict))
    return slower, faster, others


def _can_fail(result: RowVerdict) -> bool:
    return result.verdict == "slower" and not result.advisory


def _threshold_of(measure: Measure) -> str:
    """Name the setting that decides how much worse the measure may get."""
    if not measure.rule.setting:
        return f"the threshold of {measure.name}"
    owner = "" if measure.is_footprint else "the benchmark's "
    return f"{owner}`{measure.rule.setting}`"


def _goes_with_the_time(row: Row, result: RowVerdict) -> bool:
    """Tell whether a measure has no news of its own, so that the wall time's entry can hold it."""
    if not result.measure.is_footprint:
        return result is row.device_time and goes_with_wall_time(row)
    if row.advisory and _can_fail(result):
        return False
    if result.verdict == "unclear":
        return result.reason == row.reason
    return result.verdict in (row.verdict, "same", "new")
