"""Made-up series, and a history of them."""

from datetime import datetime, timedelta, timezone

import numpy as np

from ci_bench.config.project import Project
from ci_bench.history.command import load_history
from ci_bench.store.store import open_store
from tests.store.runs import commit_id, measured, run_at

START = datetime(2025, 1, 1, tzinfo=timezone.utc)


def noisy(*levels, noise=0.01, seed=0):
    """Each level is a value and its length."""
    exact = np.concatenate([np.full(length, float(value)) for value, length in levels])
    return exact * np.random.default_rng(seed).lognormal(0, noise, len(exact))


def run_on_day(day, *measurements, commit=None, **fields):
    run = run_at(day, *measurements, time=START + timedelta(days=day), **fields)
    return run.model_copy(update={"commit": commit or commit_id(day)})


def daily_runs(commits=None, **cases):
    return [
        run_on_day(
            day,
            *(measured(name, float(value)) for name, value in zip(cases, values, strict=True)),
            commit=commits and commits[day],
        )
        for day, values in enumerate(zip(*cases.values(), strict=True))
    ]


def record(folder, runs):
    with open_store(".ci-bench", folder) as store:
        store.add(runs)


def history_of(folder, runs, filters=None):
    record(folder, runs)
    return load_history(Project.find(folder), filters)
