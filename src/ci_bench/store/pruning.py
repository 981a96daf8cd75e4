"""`prune`: removing old raw samples. Baselines and history need only the summaries."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from ci_bench.config.project import Project
from ci_bench.model.record import Caveat
from ci_bench.store.store import RUNS, RunKey, Store, first_few, open_store


@dataclass(frozen=True)
class Pruning:
    paths: list[str]
    """The raw files that go."""
    kept: int
    caveats: list[Caveat]


class _OldRun(NamedTuple):
    dirty: bool
    time: datetime
    key: RunKey


def plan_pruning(store: Store, cutoff: datetime) -> Pruning:
    """Choose the raw files from before `cutoff`, but each runner's first commit of each month."""
    raw = store.run_keys(RUNS)
    # A raw file with no readable summary is being written, or is all that is left of its run.
    summarised = sorted(set(raw) & set(store.run_keys()))
    months: dict[tuple[str, str], list[_OldRun]] = defaultdict(list)
    caveats = []
    for key, found in zip(summarised, store.stream(summarised), strict=True):
        if isinstance(found, Caveat):
            caveats.append(found)
        elif found.time < cutoff:
            month = f"{found.time.astimezone(timezone.utc):%Y-%m}"
            months[found.runner, month].append(_OldRun(found.dirty, found.time, key))
    paths = []
    for runs in months.values():
        first_commit = min(runs).key.commit
        paths += [run.key.path(RUNS) for run in runs if run.key.commit != first_commit]
    return Pruning(sorted(paths), len(raw) - len(paths), first_few(caveats))


def prune(project: Project, keep_days: int, dry_run: bool) -> Pruning:
    with open_store(project.settings.store, project.home) as store:
        pruning = plan_pruning(store, datetime.now(timezone.utc) - timedelta(days=keep_days))
        if not dry_run:
            store.files.remove(pruning.paths, for_good=True)
    return pruning
