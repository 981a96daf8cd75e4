"""What there is to measure on head: its cases, on the backends that were named or that work."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ci_bench.errors import UsageError
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.listing import (
    BackendsByFramework,
    Inventory,
    Listing,
    take_inventory,
)
from ci_bench.measure.placement import place, with_guesses, with_placements
from ci_bench.measure.pool import Workers, runner_arguments
from ci_bench.measure.probing import Devices, candidates, probe
from ci_bench.measure.selection import Selection
from ci_bench.model.record import name_some
from ci_bench.model.run import Case, Measurement, Series, Target
from ci_bench.worker.backends import BACKENDS, backends_checking_device_id
from ci_bench.worker.frameworks.registry import FRAMEWORKS, PYTHON
from ci_bench.worker.kinds import KINDS
from ci_bench.worker.sources import Sources


@dataclass(frozen=True)
class Survey:
    selection: Selection
    inventory: Inventory
    devices: Devices
    backends: BackendsByFramework
    series: list[Measurement]
    """What this run covers, with no samples yet."""
    matching_ids: set[str]
    """The cases that match the filters, in all shards."""
    shard_ids: set[str]
    named: Sequence[str]
    """The backends that the user named, if any."""
    left_out_by_arguments: set[str]
    """The files and cases that a runner left out, perhaps because it was given arguments."""
    sources: Sources

    def covers(self, old: Series) -> bool:
        """Do as `covers_on_base`, for a stored run, whose runner may have had other arguments."""
        left_out = not self.left_out_by_arguments.isdisjoint((old.case.file, old.case.id))
        return not left_out and self.covers_on_base(old)

    def covers_on_base(self, old: Series) -> bool:
        """Tell whether this run answers for a series of base, if only to report its removal."""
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
            return any(series.case.file == old.case.file for series in self.series)
        # Other values of a parameter were not removed, unless their whole benchmark was.
        of_a_sweep = old.case.swept or self.selection.sweep.keys() & old.case.params.keys()
        benchmarks = (listed.case.benchmark for listed in listing.cases) if listing else ()
        if of_a_sweep and old.case.benchmark in benchmarks:
            return False
        return self.selection.reports_removal_of(old.case)

    def _covers_backend(self, old: Series, listing: Listing | None) -> bool:
        if listing and listing.program:
            return old.runs_on in self.devices.fingerprints
        where = listing and listing.placements.get(old.case.id)
        if where and where.failed_early:
            return old.backend == where.target.backend  # Its error is all there is to tell.
        if any(old.backend in names for names in self.backends.values()):
            return True
        # With no backend named, a case that chooses its device is covered wherever it ran.
        chooses = listing.chooses_device if listing else self._may_have_chosen(old.case.file)
        return chooses and not self.named

    def _may_have_chosen(self, file: str) -> bool:
        """Tell by its name whether a file that head lacks may have chosen its own devices."""
        told = (kind.finds(self.sources, file) for kind in KINDS if not kind.chooses_device)
        return bool(file) and not self.selection.suite and not any(told)


def survey(pool: Workers, head: Checkout, selection: Selection, files: Sequence[str]) -> Survey:
    """List the cases and probe the backends. Raise UsageError if nothing is left to measure."""
    named = pool.settings.backend
    listed = take_inventory(pool, head, files, selection.paths, selection.wanted_commands)
    inventory = with_guesses(listed, named)
    _require_runners_start(inventory)
    selection = selection.fitted_to(listed.case for listed in inventory.cases)
    _require_sweep_fits(selection, inventory)
    used = {case.framework for case in _chosen_cases(selection, inventory)}
    of_programs = {program.target for program in inventory.programs}
    of_programs = {one for one in of_programs if not named or one.backend in named}
    idle = set(named) - {target.backend for target in of_programs}
    # A named backend is tried even with no case for it: a dead driver must not pass unseen.
    targets = [
        Target(backend, framework)
        for framework in FRAMEWORKS
        for backend in candidates(named, framework)
        if framework in used or (backend in idle and len(BACKENDS[backend].frameworks) == 1)
    ]
    devices = probe(pool, head, [*targets, *sorted(of_programs)])
    backends = {name: _usable(named, name, used, devices) for name in FRAMEWORKS}
    if selection.suite:
        selection = selection.sized(has_gpu=_has_gpu(devices, used))
        sized = {file: inventory.listings[file] for file in selection.files(head.root)}
        inventory = replace(inventory, listings=sized)
        selection = selection.fitted_to(listed.case for listed in inventory.cases)
        if not named:
            backends |= {framework: [] for framework in _not_installed(used, devices)}

    def matching_series() -> list[Measurement]:
        return [
            _unless_unavailable(series, devices)
            for listing in inventory.listings.values()
            for series in listing.series(backends, bool(named))
            if selection.matches(series.case)
        ]

    matching = matching_series()
    _require_cases(selection, inventory, matching)
    shard_ids = selection.in_shard(series.case.id for series in matching)
    inventory = _place_cases(pool, head, inventory, shard_ids, devices)
    covered = [series for series in matching_series() if series.case.id in shard_ids]
    _note_unused_backends(covered, inventory, devices, named)
    covered += _idle_broken_backends(covered, devices, named)
    if not matching and not covered:
        raise UsageError(
            f"the benchmarks {selection.describe()} are for {' and '.join(sorted(used))}, "
            f"which --backend {','.join(named)} does not run"
        )
    return Survey(
        selection,
        inventory,
        devices,
        backends,
        covered,
        {series.case.id for series in matching},
        shard_ids,
        named,
        {key for key, kind in inventory.left_out.items() if runner_arguments(kind, pool.settings)},
        Sources(head.root),
    )


def _chosen_cases(selection: Selection, inventory: Inventory) -> list[Case]:
    return [listed.case for listed in inventory.cases if selection.matches(listed.case)]


def _require_runners_start(inventory: Inventory) -> None:
    for listing in inventory.listings.values():
        failure = listing.stop and listing.stop.failure
        if failure and failure.refusal is not None:
            runner = listing.suite.kind.name
            raise UsageError(f"{runner} cannot start for {listing.file}: {failure.refusal}")


def _require_sweep_fits(selection: Selection, inventory: Inventory) -> None:
    for listed in inventory.cases:
        if listed.sweep_error and selection.matches(listed.case):
            raise UsageError(listed.sweep_error)
    # Cases that are not chosen count too, since a command that repeats one keeps every --param.
    names = {name for listed in inventory.cases for name in listed.case.params}
    unknown = [name for name in selection.sweep if name not in names]
    # A broken file may have the parameter, and is an error anyway.
    if unknown and not any(listing.broken for listing in inventory.listings.values()):
        near = difflib.get_close_matches(unknown[0], names, n=1)
        known = f"the parameters are {', '.join(sorted(names))}" if names else "none has any"
        hint = f"did you mean {near[0]}?" if near else known
        raise UsageError(f"--param {unknown[0]}: no benchmark has this parameter; {hint}")


def _require_cases(selection: Selection, inventory: Inventory, matching: list[Measurement]) -> None:
    has_news = any(one.error or (one.skipped and not selection.patterns) for one in matching)
    if has_news or _chosen_cases(selection, inventory):
        return
    message = f"found no benchmark {selection.describe()}"
    for kind in dict.fromkeys(inventory.left_out.values()):
        ids = (key for key, own in inventory.left_out.items() if own is kind)
        message += f"; {kind.name}'s options leave out {name_some(ids)}"
        if kind.arguments_setting:
            message += f", which --{kind.arguments_setting.replace('_', '-')} can overrule"
    if advice := selection.advice(listed.case for listed in inventory.cases):
        message += f"; {advice}"
    raise UsageError(message)


def _place_cases(
    pool: Workers, head: Checkout, inventory: Inventory, ids: set[str], devices: Devices
) -> Inventory:
    """Place the cases that choose their own device, and probe the devices that they use."""
    if not any(one.chooses_device and one.cases for one in inventory.listings.values()):
        return inventory
    if pool.settings.device_id and not pool.settings.backend:
        # This refuses an id past the last GPU, with which the cases would quietly take the CPU.
        probe(pool, head, map(Target._make, backends_checking_device_id(inventory.modules)))
    # Running them would disturb a job that is timing. Only a named GPU is known by now.
    with devices.locked(set(devices.identities.values()), pool.progress):
        placements = place(pool, head, inventory, ids)
    wanted = {where.target for where in placements.values() if not where.skipped}
    probe(pool, head, sorted(wanted - {*devices.fingerprints, *devices.failures}), devices)
    for caveat in dict.fromkeys(where.caveat for where in placements.values() if where.caveat):
        own = (
            key.partition("::")[2] for key, where in placements.items() if where.caveat == caveat
        )
        devices.note(caveat.format(name_some(own)))
    return with_placements(inventory, placements)


def _note_unused_backends(
    covered: list[Measurement], inventory: Inventory, devices: Devices, named: Sequence[str]
) -> None:
    """Keep tests that fell back to the CPU from passing for a run on the GPU."""
    if any(listing.chooses_device for listing in inventory.listings.values()):
        used = {series.backend for series in covered if series.skipped is None}
        broken = {target.backend for target in devices.failures}
        if unused := [name for name in named if name not in used | broken]:
            devices.note(f"Nothing ran on {', '.join(unused)}: tests choose their own device.")


def _has_gpu(devices: Devices, used: set[str]) -> bool:
    working = (target for target in devices.fingerprints if target.framework in used)
    return any(BACKENDS[target.backend].on_gpu for target in working)


def _not_installed(used: set[str], devices: Devices) -> set[str]:
    """Name the frameworks that a built-in suite can do without. It needs at least one."""
    absent = used & {
        target.framework
        for target, failure in devices.failures.items()
        if failure.missing_module == target.framework
    }
    return absent if absent != used else set()


def _usable(named: Sequence[str], framework: str, used: set[str], devices: Devices) -> list[str]:
    tried = candidates(named, framework)
    if named:
        return tried
    working = [name for name in tried if Target(name, framework) in devices.fingerprints]
    # Where none works, the first stays, so that the report says why.
    return working or (tried[:1] if framework in used or framework == PYTHON.name else [])


def _unless_unavailable(series: Measurement, devices: Devices) -> Measurement:
    failure = devices.failures.get(series.runs_on)
    if failure is None or series.skipped is not None:
        return series
    return series.model_copy(update={"error": failure})


def _idle_broken_backends(
    covered: list[Measurement], devices: Devices, named: Sequence[str]
) -> list[Measurement]:
    """Make a row for each named backend that is broken, but has no case to say so."""
    told = {one.backend for one in covered if one.error and one.error.kind == "unavailable"}
    broken = {target.backend: failure for target, failure in devices.failures.items()}
    return [
        Measurement(
            case=Case(id=f"backend:{name}", file="", benchmark=name), backend=name, error=failure
        )
        for name, failure in broken.items()
        if name in named and name not in told
    ]
