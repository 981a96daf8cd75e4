"""Finding head's baseline among the recorded ancestors of base."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ci_bench.model.record import Caveat, caveats_naming, name_some
from ci_bench.model.run import Run, Series, SeriesKey
from ci_bench.model.summary import (
    Baseline,
    Observation,
    Summary,
    describe_commit,
    fingerprint_change,
)
from ci_bench.store.store import IMPORTED, RunKey, Store, digest_runner, first_few
from ci_bench.store.trimming import short_fingerprint
from ci_bench.worker.frameworks.registry import VERSION_FIELDS

WINDOW = 40
"""Runs kept for each case."""
# A new case never fills its window, and must not cost a download of the whole store.
_MAX_RECORDED_COMMITS = 3 * WINDOW
_OTHER_RUNS_READ = 8


def find_baseline(store: Store, ancestors: list[str], head: Run) -> Baseline:
    """Find the stored runs to compare head with. Head needs no samples yet.

    `ancestors` is base and then its first parents.
    """
    distances = {commit: distance for distance, commit in enumerate(ancestors)}
    run_keys, own = store.run_keys(commits=distances), digest_runner(head.runner)
    recorded: dict[str, list[RunKey]] = defaultdict(list)
    for run_key in run_keys:
        if run_key.runner_digest == own:
            recorded[run_key.commit].append(run_key)
    commits = sorted(recorded, key=distances.__getitem__)[:_MAX_RECORDED_COMMITS]

    search, unreadable = _Search(head), []
    for start in range(0, len(commits), WINDOW):
        batch = commits[start : start + WINDOW]
        summaries, left_out = store.summaries([one for at in batch for one in recorded[at]])
        unreadable += left_out
        for commit in batch:
            runs = [summaries[run_key] for run_key in recorded[commit] if run_key in summaries]
            search.visit(commit, distances[commit], runs)
        if search.is_complete():
            break

    caveats = first_few(unreadable)
    if search.commit is None:
        absence = (
            _why_unusable(search) if recorded else _why_unrecorded(store, run_keys, head.runner)
        )
        missing = Caveat(kind="baseline", message=f"There is no stored baseline: {absence}.")
        return Baseline(absence=absence, caveats=[missing, *caveats])
    return Baseline(
        commit=search.commit,
        distance=search.distance,
        series=list(search.series.values()),
        latest=search.latest,
        history=dict(search.history),
        caveats=[*_staleness(search), *_fingerprint_changes(search), *_edits(search), *caveats],
    )


class _Search:
    """Visits the recorded commits, nearest first, and keeps what concerns head."""

    def __init__(self, head: Run) -> None:
        self.head = head
        self._fingerprints = {key: short_fingerprint(one) for key, one in head.fingerprints.items()}
        self.timed = [one for one in head.measurements if not one.error and one.skipped is None]
        self.commit: str | None = None
        self.distance = 0
        self.passed_dirty_run = False
        """A run with uncommitted changes lay nearer to base than `commit`."""
        self.series: dict[SeriesKey, Series] = {}
        self.latest: dict[SeriesKey, list[Observation]] = {}
        self.history: dict[SeriesKey, list[Observation]] = defaultdict(list)
        self._imported_files: set[tuple[str, str]] = set()

    def is_complete(self) -> bool:
        return self.commit is not None and all(
            len(self.history.get(one.key, ())) >= WINDOW for one in self.timed
        )

    def visit(self, commit: str, distance: int, runs: Sequence[Summary]) -> None:
        found = self._observations(commit, distance, [run for run in runs if not run.dirty])
        if self.commit is None:
            if not found:
                self.passed_dirty_run |= any(run.dirty for run in runs)
                return
            self.commit, self.distance = commit, distance
            self.series = {key: _most_comparable(seen) for key, seen in found.items()}
        self._imported_files |= {
            (seen[0].series.case.file, backend)
            for (_, backend), seen in found.items()
            if not seen[0].series.case.is_whole_file
        }
        # An import error is over once a commit as near has cases from that file.
        current = {key: seen for key, seen in found.items() if key not in self._imported_files}
        for one in self.head.measurements:
            seen = current.get(one.key) or current.get((one.case.file, one.backend))
            if seen and one.key not in self.latest:
                self.latest[one.key] = seen
                self.series.setdefault(seen[0].series.key, _most_comparable(seen))
            for past in found.get(one.key, ()):
                alike = not past.fingerprint_change and not _is_edited(past.series, one)
                if alike and len(self.history[one.key]) < WINDOW:
                    self.history[one.key].append(past)

    def _observations(
        self, commit: str, distance: int, runs: Sequence[Summary]
    ) -> dict[SeriesKey, list[Observation]]:
        found = defaultdict(list)
        for run in sorted(runs, key=lambda run: run.time, reverse=True):
            changes = {
                target: fingerprint_change(
                    run.fingerprints.get(target, {}), self._fingerprints.get(target, {})
                )
                for target in {series.target for series in run.series}
            }
            for series in run.series:
                # A dead driver says nothing about the commit.
                if not (series.error and series.error.kind == "unavailable"):
                    seen = Observation(series, commit, distance, changes[series.target])
                    found[series.key].append(seen)
        return found


def _most_comparable(seen: Sequence[Observation]) -> Series:
    return min(seen, key=lambda one: one.fingerprint_change is not None).series


def _is_edited(past: Series, head: Series) -> bool:
    return past.key == head.key and past.case.source_hash != head.case.source_hash


def _why_unusable(search: _Search) -> str:
    if search.passed_dirty_run:
        return "the recorded runs were made with uncommitted changes, so stand for no commit"
    return "the recorded runs are unreadable or measured nothing"


def _why_unrecorded(store: Store, run_keys: Sequence[RunKey], runner: str) -> str:
    """Say why this runner has no run. `run_keys` are all runners' at base and its ancestors."""
    if not run_keys and not store.run_keys():
        held = "only imported runs" if store.run_keys(IMPORTED) else "no runs yet"
        return f"{store.name} holds {held}; record one on the default branch"
    reason = f"{store.name} has no run of runner {runner} at base or its ancestors"
    others = {run_key.runner_digest: run_key for run_key in run_keys}
    summaries, _ = store.summaries(list(others.values())[:_OTHER_RUNS_READ])
    names = sorted(summary.runner for summary in summaries.values())
    return f"{reason}, only of {name_some(names)}" if names else reason


def _staleness(search: _Search) -> list[Caveat]:
    messages = []
    if search.distance:
        dirty = " Nearer runs were made with uncommitted changes." * search.passed_dirty_run
        messages.append(
            f"The stored baseline is stale: it is from "
            f"{describe_commit(search.commit, search.distance)}, so what changed since then "
            f"shows as part of this change.{dirty}"
        )
    older = {
        one.case.title: past[0].distance
        for one in search.timed
        if (past := search.history.get(one.key)) and past[0].distance > search.distance
    }
    if older:
        messages.append(
            f"The stored baseline of {name_some(older)} is stale: the nearest comparable "
            f"run is up to {max(older.values())} commit(s) before base."
        )
    return [Caveat(kind="baseline", message=message) for message in messages]


def _fingerprint_changes(search: _Search) -> list[Caveat]:
    backends: dict[str, list[str]] = defaultdict(list)
    for one in search.timed:
        seen = search.latest.get(one.key, [])
        if seen and seen[0].series.key == one.key and all(past.fingerprint_change for past in seen):
            backends[str(seen[0].fingerprint_change)].append(one.backend)
    return [
        Caveat(
            kind="fingerprint",
            message=f"Runner {search.head.runner} has changed for {name_some(names)}: {change}. "
            "Runs with the other fingerprint are not a baseline.",
        )
        for change, names in backends.items()
    ]


def _edits(search: _Search) -> list[Caveat]:
    edited = [
        one.case.title
        for one in search.timed
        if one.key in search.latest and _is_edited(search.latest[one.key][0].series, one)
    ]
    sentence = "The source of {} was edited, so runs of the old version are not a baseline."
    return caveats_naming("benchmark", sentence, edited)


def baseline_before_upgrade(
    store: Store, ancestors: list[str], head: Run, nearest: Baseline
) -> Baseline | None:
    """Find a baseline among runs with the nearest run's framework versions, if head's differ."""
    commits = {one.commit for seen in nearest.latest.values() for one in seen if one.commit}
    own = digest_runner(head.runner)
    run_keys = [one for one in store.run_keys(commits=commits) if one.runner_digest == own]
    summaries = [one for one in store.summaries(run_keys)[0].values() if not one.dirty]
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
        target: now | {k: v for k, v in stored.get(target, {}).items() if k in VERSION_FIELDS}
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
