"""The part of a survey that only pytest benchmarks need."""

from collections.abc import Iterable, Sequence

from ci_bench.errors import UsageError
from ci_bench.measure.devices.probing import Devices, probe
from ci_bench.measure.discovery.inventory import Inventory, Listing
from ci_bench.measure.discovery.placement import place, with_placements
from ci_bench.measure.processes.side import Side
from ci_bench.measure.progress import Progress
from ci_bench.model.run import Measurement, name_some
from ci_bench.worker.failures import PytestRefusal

_REFUSED = f"{PytestRefusal.__name__}: "
_STATEFUL = (
    "ci-bench calls more often than pedantic says, and these pass only as written: {}. "
    "If a call changes the work of the next, give pedantic a setup."
)


def place_tests(
    side: Side, inventory: Inventory, ids: set[str], devices: Devices, progress: Progress
) -> Inventory:
    """Adds the devices that they use to `devices`."""
    tests = [one for one in inventory.listings.values() if one.pytest_files and one.cases]
    if not tests:
        return inventory
    settings = side.project.settings
    if settings.device_id and not settings.backend and "torch" in inventory.modules:
        probe(side, ["cuda/torch"])  # Past the last GPU, tests would quietly take the CPU.
    # Running them would disturb a job that is timing. Only a named GPU is known by now.
    with devices.locked(set(devices.identities.values()), progress):
        placements = place(side, tests, ids)
    wanted = {f"{one.backend}/{one.framework}" for one in placements.values() if not one.skipped}
    probe(side, sorted(wanted - {*devices.fingerprints, *devices.failures}), devices)
    if stateful := [case_id for case_id, one in placements.items() if one.stateful]:
        devices.note(_STATEFUL.format(name_some(one.partition("::")[2] for one in stateful)))
    return with_placements(inventory, placements)


def note_unused_backends(
    series: list[Measurement], inventory: Inventory, devices: Devices, named: Sequence[str]
) -> None:
    """Or tests that fell back to the CPU could pass for a run on the GPU."""
    if any(one.pytest_files for one in inventory.listings.values()):
        used = {one.backend for one in series if one.skipped is None}
        broken = {target.partition("/")[0] for target in devices.failures}
        if unused := [name for name in named if name not in used | broken]:
            devices.note(f"Nothing ran on {', '.join(unused)}: tests choose their own device.")


def require_pytest_starts(listings: Iterable[Listing]) -> None:
    for listing in listings:
        failure = listing.stop.failure if listing.pytest_files and listing.stop else None
        if failure and failure.message.startswith(_REFUSED):
            cause = failure.message.removeprefix(_REFUSED)
            raise UsageError(f"pytest cannot start for {listing.file}: {cause}")
