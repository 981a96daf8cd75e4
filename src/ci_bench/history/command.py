"""`history`: what a store says about when each case changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_bench.check.request import policy_of
from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.history.changes import find_changes, group_changes
from ci_bench.history.order import order_commits
from ci_bench.history.points import PackedRuns, plain_timelines
from ci_bench.history.timeline import History
from ci_bench.measure.case_filter import CaseFilter
from ci_bench.model.record import Caveat, name_some
from ci_bench.model.run import Case, Series
from ci_bench.store.store import open_store


@dataclass(frozen=True)
class Filters:
    """Which series to read. A filter that is empty lets everything through."""

    patterns: Sequence[str] = ()
    backends: Sequence[str] = ()
    runners: Sequence[str] = ()

    def admit(self, series: Series, runner: str) -> bool:
        case = series.case
        named = not case.is_whole_file and CaseFilter(self.patterns).matches(case)
        return (
            (not self.patterns or named)
            and (not self.backends or series.backend in self.backends)
            and (not self.runners or runner in self.runners)
        )


def load_history(
    project: Project, filters: Filters | None = None, *, published: bool = False
) -> History:
    """Read and analyse the store. If it is to be `published`, its caveats name no local path."""
    settings = project.settings
    filters = filters or Filters()
    cases: dict[str, Case] = {}

    def admit(series: Series, runner: str) -> bool:
        cases.setdefault(series.case.id, series.case)
        return filters.admit(series, runner)

    with open_store(settings.store, project.home) as store:
        runs = PackedRuns(store.scan(), admit)
    # How a pattern is read depends on all the cases, which are known only now.
    patterns = CaseFilter(filters.patterns).fitted_to([one.case for one in runs.series])
    runs.seen.update({key: None for key in runs.seen if not patterns.matches(cases[key[0]])})
    if not runs.seen:
        folder = Path(settings.store)
        name = folder.name if published and folder.is_absolute() and folder.name else settings.store
        message = f"{name} holds no usable run: record or import some, or name a --store."
        return History(caveats=[Caveat(kind="store", message=message), *runs.caveats])
    if not runs.series:
        ids, backends, runners = map(name_some, zip(*sorted(runs.seen), strict=True))
        is_named = any(map(patterns.matches, cases.values()))
        advice = "" if is_named else patterns.advice(cases.values())
        raise UsageError(
            f"nothing in {settings.store} matches: its cases are {ids}; "
            f"its backends {backends}; its runners {runners}" + (advice and f"; {advice}")
        )
    order = order_commits(runs.recorded, project.root, published=published)
    plain, policy = plain_timelines(runs, order), policy_of(settings)
    analysed = list(find_changes(plain, policy))
    return History(
        timelines=[timeline for timeline, _ in analysed],
        groups=group_changes(change for _, changes in analysed for change in changes),
        commits=order.commits,
        caveats=[*runs.caveats, *order.caveats],
    )
