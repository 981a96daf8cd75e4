"""`import`: add another tool's history to the store."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.importers.files import ForeignFile
from ci_bench.importers.foreign_history import HistoryRow, with_run_ids
from ci_bench.importers.text import quoted
from ci_bench.model.summary import Summary
from ci_bench.store.store import IMPORTED, RunKey, Store, digest_runner, first_few, open_store

_CSV_RUNNER = "csv"
# A spreadsheet saves what it shows, which can be as few as three digits.
_ROUNDING = 0.01


@dataclass(frozen=True)
class ImportCounts:
    runner: str
    added: int
    known: int
    """Runs of the file that the store had already."""
    removed: int


def import_history(
    project: Project, source: ForeignFile, runner: str | None, replace: bool
) -> tuple[list[ImportCounts], list[str]]:
    """What became of each runner's runs, and warnings. A refused file changes nothing."""
    file, history = source.path, source.history()
    with open_store(project.settings.store, project.home) as store:
        keys, plans = store.run_keys(IMPORTED), []
        for suite, rows in history.suites.items():
            name = "/".join(filter(None, (runner, suite))) or _csv_runner(file, rows, keys)
            plans.append(_RunnerImport(name, rows, keys))
        if replace:
            store.files.remove([one.path(IMPORTED) for plan in plans for one in plan.stored])
        else:
            for plan in plans:
                history.warnings += plan.check_known(store, file)
        fresh = [(plan, plan.rows if replace else plan.new_rows) for plan in plans]
        store.add_imported(
            row.summary(plan.runner, run_id) for plan, rows in fresh for run_id, row in rows.items()
        )
    counts = [
        ImportCounts(plan.runner, len(rows), len(plan.rows) - len(rows), len(plan.stored) * replace)
        for plan, rows in fresh
    ]
    return counts, history.warnings


class _RunnerImport:
    """One runner's rows, beside what the store has of that runner."""

    def __init__(self, runner: str, rows: Sequence[HistoryRow], keys: Sequence[RunKey]) -> None:
        self.runner = runner.encode(errors="replace").decode()  # A file name need not be UTF-8.
        digest = digest_runner(runner)
        self.rows = dict(with_run_ids(rows, runner))
        self.stored = [key for key in keys if key.runner_digest == digest]
        self.known = [key for key in self.stored if key.run_id in self.rows]

    @property
    def new_rows(self) -> Mapping[str, HistoryRow]:
        known = {key.run_id for key in self.known}
        return {run_id: row for run_id, row in self.rows.items() if run_id not in known}

    def check_known(self, store: Store, file: Path) -> list[str]:
        """Another unit or machine would otherwise pass for "nothing new", or show as a step."""
        unreadable = []
        for key, stored in zip(self.known, store.stream(self.known, IMPORTED), strict=True):
            if not isinstance(stored, Summary):
                unreadable.append(stored)
                continue
            before = _numbers(stored)
            row = self.rows[key.run_id].summary(self.runner, key.run_id)
            for (benchmark, unit), now in _numbers(row).items():
                old = before.get((benchmark, unit))
                if old is None or not math.isclose(old, now, rel_tol=_ROUNDING):
                    had = "no such value" if old is None else f"{old:.4g} {unit}"
                    raise UsageError(
                        f"cannot import {file}: it has {now:.4g} {unit} for {quoted(benchmark)} at "
                        f"{row.commit!s:.7}, where runner {quoted(self.runner)} has {had}; give "
                        "--replace to drop the earlier import, or --runner NAME to keep both"
                    )
        remedy = f"--replace writes {'it' if len(unreadable) == 1 else 'them'} again"
        return [f"{one.message} {remedy}" for one in first_few(unreadable)]


def _numbers(summary: Summary) -> dict[tuple[str, str], float]:
    """By benchmark and unit."""
    return {
        (series.case.benchmark, measure.unit): median
        for series in summary.series
        for measure in series.measures
        if (median := series.median(measure)) is not None
    }


def _csv_runner(file: Path, rows: Sequence[HistoryRow], keys: Sequence[RunKey]) -> str:
    """Files with no row in common may come from two machines, and must not become one series."""
    plans = [_RunnerImport(name, rows, keys) for name in (_CSV_RUNNER, file.stem)]
    fitting = [plan for plan in plans if plan.known] or [plan for plan in plans if not plan.stored]
    if not fitting:
        raise UsageError(
            f"cannot import {file}: it has no row in common with the earlier imports; give "
            f"--runner {quoted(file.stem)} to continue that history, or another name to start one"
        )
    return fitting[0].runner
