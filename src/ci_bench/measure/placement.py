"""Finding out which device a case chooses for itself, by running it once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ci_bench.measure.checkout import Checkout
from ci_bench.measure.listing import Inventory, Listing, Placement
from ci_bench.measure.pool import WorkerGroup, Workers
from ci_bench.measure.worker import Stopped
from ci_bench.model.run import Target
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.protocol import LocateCase


def with_placements(inventory: Inventory, placements: Mapping[str, Placement]) -> Inventory:
    """Add placements, which are by case id, to those that the inventory has."""

    def placed(listing: Listing) -> Listing:
        prefix = f"{listing.file}::"
        own = {key: where for key, where in placements.items() if f"{key}::".startswith(prefix)}
        return replace(listing, placements=listing.placements | own)

    listings = inventory.listings
    updated = {
        file: placed(listing) for file, listing in listings.items() if listing.chooses_device
    }
    return replace(inventory, listings=listings | updated)


def with_guesses(inventory: Inventory, named_backends: Sequence[str]) -> Inventory:
    """Give every case a placement, which stands until the case has been run."""
    ids = (
        case_id
        for listing in inventory.listings.values()
        for case_id in [listed.case.id for listed in listing.cases] or [listing.file]
    )
    return with_placements(inventory, dict.fromkeys(ids, _guess(named_backends)))


def place(
    pool: Workers, checkout: Checkout, inventory: Inventory, ids: Collection[str]
) -> dict[str, Placement]:
    """Run those of the cases `ids` that choose their own device.

    Errors and skips are not reported here. Measuring meets them again, and confirms them.
    """
    placements = {}
    with WorkerGroup(pool, [checkout]) as group:
        last: Listing | None = None
        for listing in inventory.listings.values():
            wanted = [listed.case.id for listed in listing.cases if listed.case.id in ids]
            if not (listing.chooses_device and wanted):
                continue
            if last and (last.isolated or listing.isolated or last.suite != listing.suite):
                group.end()
            last = listing
            for case_id in wanted:
                placements[case_id] = _place_case(group, listing, case_id)
    return placements


def _place_case(group: WorkerGroup, listing: Listing, case_id: str) -> Placement:
    has_run_others, named = group.is_running, group.settings.backend
    placement, doubtful = replace(_guess(named), failed_early=True), True
    try:
        [worker] = group.ready(listing.suite, listing.file, sets_variables=listing.sets_variables)
        # The set-up and up to two calls may each take the whole timeout.
        reply = worker.ask(LocateCase(listing.file, case_id), 3 * group.settings.timeout)
    except Stopped as stopped:
        group.end()
        failure = stopped.stop.failure
        doubtful = not (failure and failure.kind == "timeout")
    else:
        if reply["failed"] or reply["changed_settings"]:
            group.end()
        if reply["target"]:
            target = Target(*reply["target"])
            placement = Placement(target, _why_unwanted(target, named), caveat=reply["caveat"])
        else:
            placement = replace(placement, failed_early=reply["failed"])
        placement = replace(placement, ask_base=reply.get("ask_base", False))
        doubtful = reply["unsure"] or placement.failed_early
    if doubtful and has_run_others:  # An earlier case may be to blame, so ask a fresh worker.
        group.end()
        return _place_case(group, listing, case_id)
    return placement


def _why_unwanted(target: Target, named: Sequence[str]) -> str | None:
    if not named or target.backend in named:
        return None
    return f"it runs on {target.backend}, and the backend is {', '.join(named)}"


def _guess(named: Sequence[str]) -> Placement:
    """Choose the row of a case that skips or fails before it uses a device."""
    default = Placement()
    eager = [name for name in named if not BACKENDS[name].compiled]
    if not eager or default.target.backend in eager:
        return default
    return Placement(Target(eager[0], BACKENDS[eager[0]].main_framework))
