"""Finding out which device a case chooses for itself, by running it once."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ci_bench.errors import UsageError
from ci_bench.measure.listing import Inventory, Listing, Placement, import_timeout
from ci_bench.measure.pool import Side
from ci_bench.measure.probing import Devices, probe
from ci_bench.measure.progress import Progress
from ci_bench.measure.worker import Stopped, Worker
from ci_bench.model.record import name_some
from ci_bench.model.run import Measurement
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.failures import PytestRefusal
from ci_bench.worker.protocol import Message


def guess(named: Sequence[str]) -> Placement:
    """For a test that skips or fails before it uses a device."""
    eager = [name for name in named if not BACKENDS[name].compiled]
    if not eager or "cpu" in eager:
        return Placement()
    return Placement(eager[0], next(iter(BACKENDS[eager[0]].frameworks)))


def with_placements(inventory: Inventory, placements: dict[str, Placement]) -> Inventory:
    """`placements` are by case id. They add to those that it has."""

    def placed(listing: Listing) -> Listing:
        own = {
            case_id: one
            for case_id, one in placements.items()
            if f"{case_id}::".startswith(f"{listing.file}::")
        }
        return replace(listing, placements=listing.placements | own)

    tests = {file: placed(one) for file, one in inventory.listings.items() if one.pytest_files}
    return replace(inventory, listings=inventory.listings | tests)


def with_guesses(inventory: Inventory, named: Sequence[str]) -> Inventory:
    ids = (
        case_id
        for one in inventory.listings.values()
        for case_id in [case.id for case, _ in one.cases] or [one.file]
    )
    return with_placements(inventory, dict.fromkeys(ids, guess(named)))


def place(side: Side, listings: Iterable[Listing], ids: Collection[str]) -> dict[str, Placement]:
    """Errors and skips are left to the measuring, which gets the evidence for them."""
    placements = {}
    scout = _Scout(side)
    try:
        for listing in listings:
            for case, _ in listing.cases:
                if listing.pytest_files and case.id in ids:
                    answer = scout.locate(listing, case.id)
                    placements[case.id] = _placement(answer, side.project.settings.backend)
    finally:
        scout.dismiss()
    return placements


def _placement(answer: Message, named: Sequence[str]) -> Placement:
    if answer["target"] is None:
        return replace(guess(named), failed_early=answer["failed"])
    backend, _, framework = answer["target"].partition("/")
    unwanted = named and backend not in named
    reason = f"it runs on {backend}, and the backend is {', '.join(named)}" if unwanted else None
    return Placement(backend, framework, skipped=reason, stateful=answer["stateful"])


class _Scout:
    """A worker for as long as the tests that it has run leave it fit for the next."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._worker: Worker | None = None
        self._last: Listing | None = None

    def locate(self, listing: Listing, case_id: str) -> Message:
        last, self._last = self._last, listing
        if last and last is not listing and (last.isolated or listing.isolated):
            self.dismiss()
        shared = self._worker is not None
        answer = self._ask(listing, case_id)
        failed_early = answer["failed"] and answer["target"] is None
        if shared and (answer["unsure"] or failed_early) and "hung" not in answer:
            self.dismiss()
            answer = self._ask(listing, case_id)
        return answer

    def dismiss(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None

    def _ask(self, listing: Listing, case_id: str) -> Message:
        side, file = self._side, listing.file
        try:
            if self._worker is None:
                self._worker = side.start_ready_worker(fork=not listing.sets_variables, tests=True)
                side.start_pytest([self._worker], listing.pytest_files, import_timeout(side))
            self._worker.ask("load", import_timeout(side), file=file)
            # Its set-up and up to two calls, each of which may take the timeout.
            timeout = 3 * side.project.settings.timeout
            answer = self._worker.ask("locate", timeout, file=file, case_id=case_id)
        except Stopped as stopped:
            self.dismiss()
            failure = stopped.stop.failure
            hung = {"hung": True} if failure and failure.kind == "timeout" else {}
            return {"target": None, "failed": True, "unsure": False, **hung}
        if answer["failed"] or answer["sets_settings"]:
            self.dismiss()
        return answer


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
