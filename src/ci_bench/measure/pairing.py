"""Matching head's cases with base's, before anything is timed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.checkout import Overlay
from ci_bench.measure.listing import Inventory, Likeness, Placement, take_inventory
from ci_bench.measure.placement import place, with_guesses, with_placements
from ci_bench.measure.pool import Side
from ci_bench.measure.probing import Devices, probe
from ci_bench.measure.provenance import Provenance
from ci_bench.measure.survey import Survey
from ci_bench.model.run import Measurement


def ids_with_other_values(head: Mapping[str, Likeness], base: Mapping[str, Likeness]) -> set[str]:
    """By case id. Both sides were listed from head's test files."""
    head_lists, base_lists = _by_test(head), _by_test(base)

    def has_shifted(case_id: str) -> bool:
        new, old = head[case_id], base[case_id]
        news, olds = head_lists[_test_of(case_id)], base_lists[_test_of(case_id)]
        has_moved = new in olds or old in news or len(news) != len(olds)
        return new != old and (new.is_plain or has_moved)

    return set(filter(has_shifted, head.keys() & base.keys()))


def _by_test(side: Mapping[str, Likeness]) -> dict[str, set[Likeness]]:
    lists: dict[str, set[Likeness]] = {}
    for case_id, likeness in side.items():
        lists.setdefault(_test_of(case_id), set()).add(likeness)
    return lists


def _test_of(case_id: str) -> str:
    file, _, title = case_id.partition("::")
    return f"{file}::{title.partition('[')[0]}"


@dataclass(frozen=True)
class BaseSurvey:
    devices: Devices
    unpaired: list[Measurement]
    """What base has and no trial carries: removed cases, and files that did not import."""


def pair_up(
    trials: Sequence[CaseState],
    found: Survey,
    head: Side,
    base: Side,
    base_files: Sequence[str],
    overlay: Overlay,
    provenance: Provenance,
) -> BaseSurvey:
    """Gives each trial its base, and the version of the benchmark that runs there."""
    provenance.audit(head, found.inventory.modules)
    own = _take_inventory(base, base_files, found)
    provenance.audit(base, own.modules)
    own = _place_own_tests(base, own, found)
    with_heads_files = own
    if overlay.differ or not found.inventory.listings.keys() <= own.listings.keys():
        overlay.use("head")
        present = [file for file in found.inventory.listings if (base.root / file).exists()]
        with_heads_files = _take_inventory(base, present, found)
        provenance.audit(base, with_heads_files.modules)
    _require_dependencies(found.inventory, own, with_heads_files)
    devices = found.devices
    if base.interpreter is not head.interpreter:
        devices = probe(base, found.devices.fingerprints)
        for target, failure in devices.failures.items():
            raise BaseUnusable(f"{target.partition('/')[0]} fails on base: {failure.message}")

    def series(inventory: Inventory) -> dict[tuple[str, str], Measurement]:
        listings, named = inventory.listings.values(), bool(head.project.settings.backend)
        return {one.key: one for each in listings for one in each.series(found.backends, named)}

    unpaired = {key: one for key, one in series(own).items() if found.covers_on_base(one)}
    runnable = {key for key, one in series(with_heads_files).items() if one.skipped is None}
    shifted = ids_with_other_values(_likenesses(found.inventory), _likenesses(with_heads_files))
    for trial in trials:
        key = trial.head.key
        trial.base_has_case = key in unpaired
        if key in unpaired:
            trial.base = unpaired.pop(key)
            if key in runnable:
                trial.update_base(skipped=None)  # Head's version decides what runs.
            else:
                trial.use_own_version()
        elif key in runnable and trial.runs:
            # Thresholds come from base, which has none for this case.
            trial.base = trial.head
            trial.update_base(case=trial.head.case.model_copy(update={"threshold": None}))
        if trial.head.case.id in shifted and trial.base:
            trial.update_base(other_values=True)
    return BaseSurvey(devices, list(unpaired.values()))


def _likenesses(inventory: Inventory) -> dict[str, Likeness]:
    return dict(item for one in inventory.listings.values() for item in one.likenesses.items())


def _take_inventory(base: Side, files: Sequence[str], found: Survey) -> Inventory:
    """A test has the row that it has on head, whichever device it uses on base."""
    inventory = take_inventory(base, files, found.selection.paths)
    return with_placements(with_guesses(inventory, found.named), _placements(found))


def _place_own_tests(base: Side, own: Inventory, found: Survey) -> Inventory:
    """Those that head does not run, so that it is told of having removed or moved them."""
    on_head = _placements(found)
    unread = {file for file, listing in found.inventory.listings.items() if listing.stop}
    ids = {
        one.case.id
        for listing in own.listings.values()
        if listing.pytest_files and listing.file not in unread
        for one in listing.series(found.backends, bool(found.named))
        if one.case.id not in on_head and found.covers_on_base(one)
    }
    return with_placements(own, place(base, own.listings.values(), ids))


def _placements(found: Survey) -> dict[str, Placement]:
    listings = found.inventory.listings.values()
    placements = (item for one in listings for item in one.placements.items())
    return {case_id: one for case_id, one in placements if one.skipped is None}


def _require_dependencies(head: Inventory, *on_base: Inventory) -> None:
    """A base that only lacks a package of head's environment has not been "fixed"."""
    stops = [listing.stop for one in on_base for listing in one.listings.values()]
    head_imports = any(listing.cases for listing in head.listings.values())
    if head_imports and on_base[0].listings and all(stop and stop.failure for stop in stops):
        for stop in stops:
            if stop and stop.failure and stop.missing_module:
                raise BaseUnusable(f"no benchmark file imports on base: {stop.failure.message}")
