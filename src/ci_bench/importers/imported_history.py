"""Adds another tool's history to the store, without repeating the rows that it already has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.formats.files import ForeignFile
from ci_bench.formats.foreign_history import HistoryRow, with_run_ids
from ci_bench.formats.text import quoted
from ci_bench.model.summary import Summary
from ci_bench.store.store import IMPORTED, RunKey, Store, digest_runner, first_few, open_store
from ci_bench.store.trimming import trimmed

_CSV_RUNNER = "csv"
# A spreadsheet saves what it shows, which can be as few as three digits.
_ROUNDING = 0.01


@dataclass(frozen=True)
class ImportCounts:
    runner: str
    added: int
    known: int
    """The number of the file's runs that the store already had."""
    removed: int


def import_history(
    project: Project, source: ForeignFile, runner: str | None, replace: bool
) -> tuple[list[ImportCounts], list[str]]:
    """Store the history. Return each runner's counts, and warnings.

    Everything is checked before the first write, so a refused file changes nothing.
    """
    file, history = source.path, source.history()
    with open_store(project.settings.store, project.home) as store:
        keys, plans = store.run_keys(IMPORTED), []
        for suite, rows in history.suites.items():
            name = "/".join(filter(None, (runner, suite))) or _csv_runner(file, rows, keys)
            plans.append(_RunnerImport(name, rows, keys))
        if replace:
            store.files.remove([key.path(IMPORTED) for plan in plans for key in plan.stored])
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
    """One runner's rows in the file, and the runs that the store has for that runner."""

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
        """Refuse the file if a row differs from its stored copy. Return warnings.

        A file in another unit or from another machine would otherwise count as already imported,
        and its new rows would show as a step in the history.
        """
        unreadable = []
        for key, stored in zip(self.known, store.stream(self.known, IMPORTED), strict=True):
            if not isinstance(stored, Summary):
                unreadable.append(stored)
                continue
            before = _medians(stored)
            row = self.rows[key.run_id].summary(self.runner, key.run_id)
            for (benchmark, unit), now in _medians(row).items():
                old = before.get((benchmark, unit))
                if old is None or not math.isclose(old, now, rel_tol=_ROUNDING):
                    had = "no such value" if old is None else f"{old:.4g} {unit}"
                    raise UsageError(
                        f"cannot import {file}: it has {now:.4g} {unit} for {quoted(benchmark)} at "
                        f"{row.commit!s:.7}, where runner {quoted(self.runner)} has {had}; give "
                        "--replace to drop the earlier import, or --runner NAME to keep both"
                    )
        remedy = f"--replace writes {'it' if len(unreadable) == 1 else 'them'} again"
        return [f"{caveat.message} {remedy}" for caveat in first_few(unreadable)]


def _medians(summary: Summary) -> dict[tuple[str, str], float]:
    """Return a summary's medians, by benchmark and unit."""
    return {
        (series.case.benchmark, measure.unit): median
        for series in trimmed(summary).series
        for measure in series.measures
        if (median := series.median(measure)) is not None
    }


def _csv_runner(file: Path, rows: Sequence[HistoryRow], keys: Sequence[RunKey]) -> str:
    """Choose the runner for a CSV file that was given no --runner.

    Files with no row in common may come from two machines, so they must not become one series.
    """
    plans = [_RunnerImport(name, rows, keys) for name in (_CSV_RUNNER, file.stem)]
    fitting = [plan for plan in plans if plan.known] or [plan for plan in plans if not plan.stored]
    if not fitting:
        raise UsageError(
            f"cannot import {file}: it has no row in common with the earlier imports; give "
            f"--runner {quoted(file.stem)} to continue that history, or another name to start one"
        )
    return fitting[0].runner
