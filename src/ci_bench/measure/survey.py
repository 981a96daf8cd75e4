"""What there is to measure on head: its cases, on the backends that were named or that work."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from ci_bench.errors import UsageError
from ci_bench.measure.listing import FRAMEWORKS, Inventory, Listing, take_inventory
from ci_bench.measure.placement import (
    note_unused_backends,
    place_tests,
    require_pytest_starts,
    with_guesses,
)
from ci_bench.measure.pool import Side
from ci_bench.measure.probing import Devices, candidates, probe
from ci_bench.measure.progress import Progress
from ci_bench.measure.selection import Selection
from ci_bench.model.record import name_some
from ci_bench.model.run import Case, Measurement, Series
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.kinds.built_in import is_built_in
from ci_bench.worker.kinds.pytest.files import NATIVE_NAME

_LEFT_OUT = "; pytest's options leave out {}, which --pytest-args can overrule"


@dataclass(frozen=True)
class Survey:
    selection: Selection
    inventory: Inventory
    devices: Devices
    backends: dict[str, Sequence[str]]
    """By framework."""
    series: list[Measurement]
    """What this run covers, with no samples yet."""
    matching_ids: set[str]
    """Of all shards."""
    shard_ids: set[str]
    named: Sequence[str]
    """The backends that were asked for, if any."""
    narrowed: bool
    """pytest was given arguments, which may be why it left something out."""

    def covers(self, old: Series) -> bool:
        """As `covers_on_base`, for a stored run, which may have had other arguments."""
        left_out = (
            old.case.file in self.inventory.left_out or old.case.id in self.inventory.left_out
        )
        return not (self.narrowed and left_out) and self.covers_on_base(old)

    def covers_on_base(self, old: Series) -> bool:
        """Whether this run answers for a series of base, be it to report its removal."""
        listing = self.inventory.listings.get(old.case.file)
        if not self._covers_backend(old, listing):
            return False
        if old.case.id in self.shard_ids:
            return True
        if old.case.id in self.matching_ids:
            return False  # Another shard has it.
        if listing and listing.stop:
            return old.case.file in self.shard_ids and self.selection.matches(old.case)
        if old.case.is_whole_file and listing:
            return any(one.case.file == old.case.file for one in self.series)
        # Other values of a parameter were not removed, unless their whole benchmark was.
        of_a_sweep = old.case.swept or self.selection.sweep.keys() & old.case.params.keys()
        benchmarks = (case.benchmark for case, _ in listing.cases) if listing else ()
        if of_a_sweep and old.case.benchmark in benchmarks:
            return False
        return self.selection.reports_removal_of(old.case)

    def _covers_backend(self, old: Series, listing: Listing | None) -> bool:
        where = listing and listing.placements.get(old.case.id)
        if where and where.failed_early:
            return old.backend == where.backend  # Its error is all there is to tell.
        if any(old.backend in names for names in self.backends.values()):
            return True
        file = old.case.file
        named_as_a_test = file and not PurePosixPath(file).match(NATIVE_NAME)
        chooses = listing.pytest_files if listing else named_as_a_test and not is_built_in(file)
        return bool(chooses and not self.named)


def survey(
    side: Side, selection: Selection, files: Sequence[str], progress: Progress | None = None
) -> Survey:
    named = side.project.settings.backend
    inventory = with_guesses(take_inventory(side, files, selection.paths), named)
    require_pytest_starts(inventory.listings.values())
    _require_sweep_fits(selection, inventory.listings.values())
    used = {case.framework for case in _chosen_cases(selection, inventory)}
    # A named backend is tried even with no case for it: a dead driver must not pass unseen.
    targets = [
        f"{backend}/{framework}"
        for framework in (*FRAMEWORKS, "python")
        for backend in candidates(named, framework)
        if framework in used or (named and len(BACKENDS[backend].frameworks) == 1)
    ]
    devices = probe(side, targets)
    backends: dict[str, Sequence[str]] = {
        framework: _usable(named, framework, used, devices) for framework in (*FRAMEWORKS, "python")
    }
    if selection.suite:
        selection = selection.sized(has_gpu=_has_gpu(devices, used))
        sized = {file: inventory.listings[file] for file in selection.files(side.root)}
        inventory = replace(inventory, listings=sized)
        if not named:
            backends |= {framework: [] for framework in _not_installed(used, devices)}

    def matching_series() -> list[Measurement]:
        return [
            _unless_unavailable(one, devices)
            for listing in inventory.listings.values()
            for one in listing.series(backends, bool(named))
            if selection.matches(one.case)
        ]

    matching = matching_series()
    if not _chosen_cases(selection, inventory) and not any(
        one.error or (one.skipped and not selection.patterns) for one in matching
    ):
        hint = "" if not inventory.left_out else _LEFT_OUT.format(name_some(inventory.left_out))
        raise UsageError(f"found no benchmark {selection.describe()}{hint}")
    shard_ids = selection.in_shard(one.case.id for one in matching)
    inventory = place_tests(side, inventory, shard_ids, devices, progress or Progress())
    series = [one for one in matching_series() if one.case.id in shard_ids]
    note_unused_backends(series, inventory, devices, named)
    series += _idle_broken_backends(series, devices, named)
    if not matching and not series:
        raise UsageError(
            f"the benchmarks {selection.describe()} are for {' and '.join(sorted(used))}, "
            f"which --backend {','.join(named)} does not run"
        )
    matching_ids = {one.case.id for one in matching}
    narrowed = bool(side.project.settings.pytest_args)
    return Survey(
        selection, inventory, devices, backends, series, matching_ids, shard_ids, named, narrowed
    )


def _chosen_cases(selection: Selection, inventory: Inventory) -> list[Case]:
    listings = inventory.listings.values()
    return [case for one in listings for case, _ in one.cases if selection.matches(case)]


def _require_sweep_fits(selection: Selection, listings: Iterable[Listing]) -> None:
    names: set[str] = set()
    unread = False
    for listing in listings:
        unread |= listing.broken
        for case, _ in listing.cases:
            # Of any case, chosen or not: a command that repeats one case keeps every --param.
            names.update(case.params)
            if case.id in listing.refusals and selection.matches(case):
                raise UsageError(listing.refusals[case.id])
    unknown = [name for name in selection.sweep if name not in names]
    if unknown and not unread:  # A broken file may have it, and is an error anyway.
        near = difflib.get_close_matches(unknown[0], names, n=1)
        listed = f"the parameters are {', '.join(sorted(names))}" if names else "none has any"
        hint = f"did you mean {near[0]}?" if near else listed
        raise UsageError(f"--param {unknown[0]}: no benchmark has this parameter; {hint}")


def _has_gpu(devices: Devices, used: set[str]) -> bool:
    working = (target.partition("/") for target in devices.fingerprints)
    return any(BACKENDS[backend].on_gpu and framework in used for backend, _, framework in working)


def _not_installed(used: set[str], devices: Devices) -> set[str]:
    """A suite is written for both frameworks, and one is enough. Where neither is, both say so."""
    absent = {
        framework
        for framework in used
        for target, failure in devices.failures.items()
        if target.endswith(f"/{framework}") and f"No module named '{framework}'" in failure.message
    }
    return absent if absent != used else set()


def _usable(named: Sequence[str], framework: str, used: set[str], devices: Devices) -> list[str]:
    tried = candidates(named, framework)
    if named:
        return tried
    working = [name for name in tried if f"{name}/{framework}" in devices.fingerprints]
    # Where none works, the first stays, so that the report says why.
    return working or (tried[:1] if framework in used or framework == "python" else [])


def _unless_unavailable(series: Measurement, devices: Devices) -> Measurement:
    failure = devices.failures.get(series.target)
    if failure is None or series.skipped is not None:
        return series
    return series.model_copy(update={"error": failure})


def _idle_broken_backends(
    series: list[Measurement], devices: Devices, named: Sequence[str]
) -> list[Measurement]:
    told = {one.backend for one in series if one.error and one.error.kind == "unavailable"}
    broken = {target.partition("/")[0]: failure for target, failure in devices.failures.items()}
    return [
        Measurement(
            case=Case(id=f"backend:{name}", file="", benchmark=name), backend=name, error=failure
        )
        for name, failure in broken.items()
        if name in named and name not in told
    ]
