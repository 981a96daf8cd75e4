"""Checking a suite against stored runs. A suite measures the framework, so that may differ."""

from dataclasses import replace

from ci_bench.model.baseline import Baseline, fingerprint_change
from ci_bench.model.run import Caveat, Run
from ci_bench.store.baseline import find_baseline
from ci_bench.store.layout import digest_runner
from ci_bench.store.store import Store

_COMING_WITH_A_FRAMEWORK = ("torch", "mlx", "cuda")


def baseline_before_upgrade(
    store: Store, ancestors: list[str], head: Run, nearest: Baseline
) -> Baseline | None:
    """From the runs with the versions of the nearest. None where head has those versions too."""
    commits = {one.commit for seen in nearest.latest.values() for one in seen if one.commit}
    own = digest_runner(head.runner)
    entries = [one for one in store.entries(commits=commits) if one.runner_digest == own]
    summaries = [one for one in store.summaries(entries)[0].values() if not one.dirty]
    summaries.sort(key=lambda one: (-ancestors.index(str(one.commit)), one.time))
    keys = {one.key for one in head.measurements}
    # The nearest and newest comes last, and wins.
    stored = {
        series.target: summary.fingerprints.get(series.target, {})
        for summary in summaries
        for series in summary.series
        if series.key in keys and series.seconds
    }
    before = {
        target: now
        | {k: v for k, v in stored.get(target, {}).items() if k in _COMING_WITH_A_FRAMEWORK}
        for target, now in head.fingerprints.items()
    }
    changes = {fingerprint_change(before[target], now) for target, now in head.fingerprints.items()}
    if not any(changes):
        return None
    baseline = find_baseline(store, ancestors, head.model_copy(update={"fingerprints": before}))
    upgrades = [
        Caveat(kind="fingerprint", message=f"Between the stored runs and head: {change}.")
        for change in sorted(filter(None, changes))
    ]
    return replace(baseline, caveats=[*upgrades, *baseline.caveats])
