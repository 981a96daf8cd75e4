"""Matching head's cases with base's, before anything is timed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ci_bench.git.repository import Repository
from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.commands.definitions import as_they_are
from ci_bench.measure.commands.program import Program
from ci_bench.measure.commands.scripts import Scripts
from ci_bench.measure.listing import Inventory, Placement, take_inventory
from ci_bench.measure.placement import place, with_guesses, with_placements
from ci_bench.measure.pool import Workers
from ci_bench.measure.probing import Devices, probe
from ci_bench.measure.provenance import Provenance
from ci_bench.measure.survey import Survey
from ci_bench.model.run import Measurement, SeriesKey
from ci_bench.worker.protocol import ParamDigest


@dataclass(frozen=True)
class BaseSurvey:
    devices: Devices
    inventory: Inventory
    """With head's benchmark files, where those differ."""
    unpaired: list[Measurement]
    """What only base has: removed cases, and files that did not import."""


def pair_up(
    pool: Workers,
    states: Sequence[CaseState],
    found: Survey,
    base_files: Sequence[str],
    provenance: Provenance,
) -> BaseSurvey:
    """Give each case its base, and choose the version of the benchmark that runs there."""
    head, base = provenance.head, provenance.base
    provenance.audit(head, found.inventory.modules)
    programs = found.inventory.programs
    own = _list_base(pool, base, base_files, found, _own_programs(pool, head, base, programs))
    provenance.audit(base, own.modules)
    own = _place_own_cases(pool, base, own, found)
    with_heads_files = own
    if base.has_own_version or not found.inventory.listings.keys() <= own.listings.keys():
        base.use("head")
        present = [file for file in found.inventory.listings if (base.root / file).exists()]
        with_heads_files = _list_base(pool, base, present, found, programs)
        provenance.audit(base, with_heads_files.modules)
    _require_dependencies(found.inventory, own, with_heads_files)

    to_ask = {case_id for case_id, where in _placements(found).items() if where.ask_base}
    place(pool, base, with_heads_files, to_ask)  # The kind keeps what it learns.

    devices = found.devices
    if base.python != head.python:
        devices = probe(pool, base, found.devices.fingerprints)
        for target, failure in devices.failures.items():
            raise BaseUnusable(f"{target.backend} fails on base: {failure.message}")

    unpaired = {key: one for key, one in _series(own, found).items() if found.covers_on_base(one)}
    runnable = {key for key, one in _series(with_heads_files, found).items() if one.skipped is None}
    shifted = ids_with_other_values(_digests(found.inventory), _digests(with_heads_files))
    for state in states:
        key = state.head.key
        state.base_has_case = key in unpaired
        if key in unpaired:
            state.base = unpaired.pop(key)
            if key in runnable:
                state.update_base(skipped=None)  # Head's version decides what runs.
            else:
                state.use_own_version()
        elif key in runnable and state.runs:
            # Thresholds come from base, which has none for a case that is new.
            state.base = state.head
            state.update_base(case=state.head.case.model_copy(update={"threshold": None}))
        if state.base and _keeps_another_version(state, state.base, found):
            state.update_base(own_version=True)
        if state.head.case.id in shifted and state.base:
            state.update_base(other_values=True)
    return BaseSurvey(devices, with_heads_files, list(unpaired.values()))


def _keeps_another_version(state: CaseState, base: Measurement, found: Survey) -> bool:
    """Tell whether the benchmark was edited in a file that base keeps for the code beside it."""
    case, listing = state.head.case, state.listing
    is_edited = base.case.source_hash != case.source_hash
    return bool(is_edited and listing and listing.suite.kind.is_judged(found.sources, case.file))


def ids_with_other_values(
    head: Mapping[str, ParamDigest], base: Mapping[str, ParamDigest]
) -> set[str]:
    """Find the ids, such as `test[shape0]`, that stand for other values on base than on head.

    Both sides were listed from head's files, so only a list that the library supplies can differ.
    """
    head_lists, base_lists = _by_benchmark(head), _by_benchmark(base)

    def has_shifted(case_id: str) -> bool:
        new, old = head[case_id]["digest"], base[case_id]["digest"]
        news, olds = head_lists[_benchmark_of(case_id)], base_lists[_benchmark_of(case_id)]
        has_moved = new in olds or old in news or len(news) != len(olds)
        return head[case_id] != base[case_id] and (head[case_id]["is_plain"] or has_moved)

    return set(filter(has_shifted, head.keys() & base.keys()))


def _by_benchmark(side: Mapping[str, ParamDigest]) -> dict[str, set[str]]:
    lists: dict[str, set[str]] = {}
    for case_id, values in side.items():
        lists.setdefault(_benchmark_of(case_id), set()).add(values["digest"])
    return lists


def _benchmark_of(case_id: str) -> str:
    file, _, title = case_id.partition("::")
    return f"{file}::{title.partition('[')[0]}"


def _digests(inventory: Inventory) -> dict[str, ParamDigest]:
    return {one.case.id: one.param_digest for one in inventory.cases if one.param_digest}


def _series(inventory: Inventory, found: Survey) -> dict[SeriesKey, Measurement]:
    return {
        series.key: series
        for listing in inventory.listings.values()
        for series in listing.series(found.backends, bool(found.named))
    }


def _own_programs(
    pool: Workers, head: Checkout, base: Checkout, programs: Sequence[Program]
) -> list[Program]:
    """Leave out the commands that are new to base, or whose scripts the change adds."""
    home = pool.project.relative(pool.project.home)

    def has_its_scripts(program: Program) -> bool:
        scripts = Scripts([program.command], head.root, home).all
        absent = [script for script in scripts if not (base.root / script).exists()]
        return set(absent) <= set(Repository(head.root).ignored(absent))

    return [program for program in programs if program.is_on_base and has_its_scripts(program)]


def _list_base(
    pool: Workers, base: Checkout, files: Sequence[str], found: Survey, programs: Sequence[Program]
) -> Inventory:
    """List base's cases. Each keeps the row that it has on head, whichever device it uses here."""
    commands = as_they_are([program.command for program in programs])
    inventory = take_inventory(pool, base, files, found.selection.paths, commands)
    return with_placements(with_guesses(inventory, found.named), _placements(found))


def _place_own_cases(pool: Workers, base: Checkout, own: Inventory, found: Survey) -> Inventory:
    """Place the cases that head does not run, so that it is told of removing or moving them."""
    on_head = _placements(found)
    unread = {file for file, listing in found.inventory.listings.items() if listing.stop}
    ids = {
        series.case.id
        for series in _series(own, found).values()
        if series.case.file not in unread
        and series.case.id not in on_head
        and found.covers_on_base(series)
    }
    return with_placements(own, place(pool, base, own, ids))


def _placements(found: Survey) -> dict[str, Placement]:
    return {
        case_id: where
        for listing in found.inventory.listings.values()
        for case_id, where in listing.placements.items()
        if where.skipped is None
    }


def _require_dependencies(head: Inventory, own: Inventory, with_heads_files: Inventory) -> None:
    """Refuse a base that only lacks a package of head's environment: head has fixed nothing."""
    listings = [*own.listings.values(), *with_heads_files.listings.values()]
    failures = [listing.stop.failure if listing.stop else None for listing in listings]
    if any(head.cases) and own.listings and all(failures):
        for failure in failures:
            if failure and failure.missing_module:
                raise BaseUnusable(f"no benchmark file imports on base: {failure.message}")
