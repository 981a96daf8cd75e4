"""Asking a checkout which cases it has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ci_bench.measure.checkout import Checkout
from ci_bench.measure.commands.definitions import ChosenCommand
from ci_bench.measure.commands.discovery import discover
from ci_bench.measure.commands.program import Program
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.pool import SuiteFiles, WorkerGroup, Workers, import_timeout
from ci_bench.measure.worker import Stop, Stopped
from ci_bench.model.run import Case, Failure, Measurement, Target
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.dependencies import Dependencies, ReadDependencies
from ci_bench.worker.frameworks.registry import PYTHON, SLOW_TO_IMPORT, framework_of_module
from ci_bench.worker.kinds import is_only_a_candidate, kind_of, seems_ordinary
from ci_bench.worker.kinds.protocol import Kind
from ci_bench.worker.protocol import ListCases, Modules, NewModules, ParamDigest, Preload
from ci_bench.worker.sources import Sources

BackendsByFramework = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Placement:
    """Where a case runs that chooses its own device."""

    target: Target = Target("cpu", PYTHON.name)  # noqa: RUF009
    skipped: str | None = None
    """Why it is skipped, if that backend is not wanted."""
    failed_early: bool = False
    """Whether it failed before it used a device, so that the target is a guess."""
    caveat: str | None = None
    ask_base: bool = False
    """Whether base must run it once too, before the kind can tell how to time it."""


@dataclass(frozen=True)
class ListedCase:
    case: Case
    backends: Sequence[str] | None = None
    """The backends that it is limited to."""
    sweep_error: str | None = None
    param_digest: ParamDigest | None = None


@dataclass(frozen=True)
class Listing:
    """What importing one file gave."""

    file: str
    suite: SuiteFiles
    cases: list[ListedCase] = field(default_factory=list)
    stop: Stop | None = None
    sets_variables: bool = False
    """Whether it sets variables that a framework reads on import, so that forks would not do."""
    needs_own_workers: bool = False
    missing_framework: str | None = None
    """The framework that the file is written for, if that is not installed."""
    placements: dict[str, Placement] = field(default_factory=dict)
    """By case id, where the cases choose their own device."""
    program: Program | None = None
    """Set where the cases come from whole runs of a command, and not from a file."""

    @property
    def chooses_device(self) -> bool:
        return self.suite.kind.chooses_device

    @property
    def isolated(self) -> bool:
        return self.sets_variables or self.needs_own_workers

    @property
    def broken(self) -> bool:
        return bool(self.stop and self.stop.failure and not self.missing_framework)

    def series(self, backends: BackendsByFramework, named: bool) -> Iterator[Measurement]:
        """Make an empty measurement for each case and backend.

        `named` says whether the user named the backends, in which case each of them must work.
        """
        if self.program:
            yield from self.program.series((listed.case for listed in self.cases), self.stop)
            return
        for listed in self.cases:
            case, limits = listed.case, listed.backends
            if self.chooses_device:
                where = self.placements[case.id]
                placed = case.model_copy(update={"framework": where.target.framework})
                yield Measurement(case=placed, backend=where.target.backend, skipped=where.skipped)
                continue
            for backend in backends[case.framework]:
                allowed = limits is None or backend in limits
                reason = None if allowed else f"runs only on {', '.join(limits or ['no backend'])}"
                yield Measurement(case=case, backend=backend, skipped=reason)
        if self.stop:
            yield from self._stand_ins(self.stop, backends, named)

    def _stand_ins(
        self, stop: Stop, backends: BackendsByFramework, named: bool
    ) -> Iterator[Measurement]:
        """Stand in for the unknown cases of a file that failed to import, or skipped itself."""
        case = Case(id=self.file, file=self.file, benchmark=Path(self.file).stem)
        error: Failure | None = stop.failure
        skipped = stop.skipped
        affected = [name for name in BACKENDS if any(name in used for used in backends.values())]
        if self.chooses_device:
            affected = sorted({where.target.backend for where in self.placements.values()})
        if framework := self.missing_framework:
            reason = f"{framework} is not installed"
            if named and backends[framework]:
                affected = list(backends[framework])
                error = Failure(kind="unavailable", message=reason)
            else:
                error, skipped = None, reason
        for backend in affected:
            yield Measurement(case=case, backend=backend, error=error, skipped=skipped)


@dataclass(frozen=True)
class Inventory:
    """The listings of all of a checkout's files."""

    listings: dict[str, Listing] = field(default_factory=dict)
    modules: Modules = field(default_factory=dict)
    left_out: dict[str, Kind] = field(default_factory=dict)
    """The ids of the files and cases that a runner's own options leave out."""
    dependencies: list[Dependencies] = field(default_factory=list)
    """What had been imported after each file that forks can serve."""

    @property
    def programs(self) -> list[Program]:
        return [listing.program for listing in self.listings.values() if listing.program]

    @property
    def cases(self) -> Iterator[ListedCase]:
        return (listed for listing in self.listings.values() for listed in listing.cases)


def modules_to_preload(root: Path, files: Sequence[str]) -> list[str]:
    """List what is slow enough to import that forking workers after it pays."""
    sources = Sources(root)
    needed = (name for suite in _suites(sources, files) for name in _slow_imports(sources, suite))
    return list(dict.fromkeys(needed))


def take_inventory(
    pool: Workers,
    checkout: Checkout,
    files: Sequence[str],
    named_paths: Sequence[str] = (),
    commands: Sequence[ChosenCommand] = (),
) -> Inventory:
    """List the cases of `files`, to which the user's `named_paths` led, and those of `commands`.

    Candidates that turn out to hold no benchmark appear nowhere in the result.
    """
    sources, found = Sources(checkout.root), Inventory()
    for suite in _suites(sources, files):
        sifted = _without_ordinary_files(pool, checkout, sources, suite, named_paths)
        own = _list_suite(pool, checkout, sources, sifted, named_paths)
        found.listings.update(own.listings)
        found.modules.update(own.modules)
        found.left_out.update(own.left_out)
        found.dependencies.extend(own.dependencies)
    listings = {file: found.listings[file] for file in files if file in found.listings}
    for chosen in commands:
        file, ran = chosen.command.file, discover(pool, checkout, chosen)
        cases, program = list(map(ListedCase, ran.cases)), ran.program
        # A fork server would only add the cost of importing a framework for each hash seed.
        listings[file] = Listing(
            file, program.suite, cases, ran.stop, sets_variables=True, program=program
        )
        found.modules.update(ran.used)
    return replace(found, listings=listings)


def _without_ordinary_files(
    pool: Workers,
    checkout: Checkout,
    sources: Sources,
    suite: SuiteFiles,
    named_paths: Sequence[str],
) -> SuiteFiles:
    """Try the unlikely files apart. Dropping one later would have all the others imported again."""
    unlikely = tuple(
        file for file in suite.files if file not in named_paths and seems_ordinary(sources, file)
    )
    if len(unlikely) in (0, len(suite.files)):
        return suite
    _, kept = _list_once(pool, checkout, sources, SuiteFiles(suite.kind, unlikely), named_paths)
    dropped = set(unlikely) - set(kept)
    return SuiteFiles(suite.kind, tuple(file for file in suite.files if file not in dropped))


def _list_suite(
    pool: Workers,
    checkout: Checkout,
    sources: Sources,
    suite: SuiteFiles,
    named_paths: Sequence[str],
) -> Inventory:
    while suite.files:
        found, kept = _list_once(pool, checkout, sources, suite, named_paths)
        if kept == suite.files:
            return found
        # Start again without the ordinary tests. What they and their conftests import or set
        # would count as benchmark code, and could change source hashes.
        suite = SuiteFiles(suite.kind, kept)
    return Inventory()


def _list_once(
    pool: Workers,
    checkout: Checkout,
    sources: Sources,
    suite: SuiteFiles,
    named_paths: Sequence[str],
) -> tuple[Inventory, tuple[str, ...]]:
    """Also return the files that have turned out to belong to the suite."""
    found = Inventory()
    with WorkerGroup(pool, [checkout]) as group:
        lister = _Lister(group, sources, suite, named_paths, found)
        for file in suite.files:
            lister.add(file)
    kept = (file for file in suite.files if file in found.listings or file in found.left_out)
    return found, tuple(kept)


def _suites(sources: Sources, files: Sequence[str]) -> list[SuiteFiles]:
    by_kind: dict[Kind, list[str]] = {}
    for file in files:
        by_kind.setdefault(kind_of(sources, file), []).append(file)
    return [SuiteFiles(kind, tuple(own)) for kind, own in by_kind.items()]


def _slow_imports(sources: Sources, suite: SuiteFiles) -> list[str]:
    likely = [
        module
        for module in SLOW_TO_IMPORT
        if any(suite.kind.is_likely_to_import(sources, file, module) for file in suite.files)
    ]
    return likely + suite.kind.preloads()


class _Lister:
    """Adds the files of one suite to an inventory."""

    def __init__(
        self,
        group: WorkerGroup,
        sources: Sources,
        suite: SuiteFiles,
        named_paths: Sequence[str],
        inventory: Inventory,
    ) -> None:
        self._group, self._sources, self._suite = group, sources, suite
        self._named_paths, self._inventory = named_paths, inventory
        self._preload = _slow_imports(sources, suite)

    def add(self, file: str) -> None:
        listing = self._list(file)
        if listing and listing.broken:
            # An error counts only if it is seen again in a worker that has imported nothing else.
            self._group.end()
            listing = self._list(file)
        if listing:
            self._inventory.listings[file] = listing
            if listing.broken or listing.isolated:
                self._group.end()

    def _list(self, file: str) -> Listing | None:
        """Return None for a file that is left out, or is a candidate without benchmarks."""
        suite, inventory, sources = self._suite, self._inventory, self._sources
        may_drop = file not in self._named_paths and is_only_a_candidate(sources, file)
        try:
            [worker] = self._group.ready(suite, first=Preload(self._preload))
            worker.forget_output()
            request = ListCases(file, self._named_paths)
            reply = worker.ask(request, import_timeout(self._group.settings))
            inventory.modules.update(worker.ask(NewModules(), START_TIMEOUT))
            if not reply.get("sets_variables"):
                inventory.dependencies.append(worker.ask(ReadDependencies(), START_TIMEOUT))
        except Stopped as stopped:
            if may_drop and seems_ordinary(sources, file):
                self._group.end()  # The worker may not even have opened the suite.
                return None
            missing = self._missing_framework(file, stopped.stop)
            return Listing(file, suite, stop=stopped.stop, missing_framework=missing)
        left_out, was_imported = reply.get("left_out", ()), "cases" in reply
        if may_drop and not was_imported and seems_ordinary(sources, file):
            return None
        inventory.left_out.update(dict.fromkeys(left_out, suite.kind))
        if file in left_out or (may_drop and not reply["cases"]):
            return None
        cases = [
            ListedCase(
                Case.model_validate(listed["case"]),
                listed.get("backends"),
                listed.get("sweep_error"),
                listed.get("param_digest"),
            )
            for listed in reply["cases"]
        ]
        return Listing(
            file,
            suite,
            cases,
            sets_variables=reply["sets_variables"],
            needs_own_workers=reply["needs_own_workers"],
        )

    def _missing_framework(self, file: str, stop: Stop) -> str | None:
        package = framework_of_module(stop.failure.missing_module) if stop.failure else None
        # A library that starts to need a framework has broken the files that never name it.
        meant = package and self._suite.kind.is_written_for(self._sources, file, package)
        return package if meant else None
