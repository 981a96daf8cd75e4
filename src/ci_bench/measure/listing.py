"""Asking a side which cases it has."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.pool import Side
from ci_bench.measure.worker import Stop, Stopped, Worker
from ci_bench.model.run import Case, Failure, Measurement
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.kinds.built_in import is_built_in
from ci_bench.worker.kinds.pytest.files import PytestFiles
from ci_bench.worker.protocol import Message

SHORTEST_IMPORT_TIMEOUT = 20
FRAMEWORKS = ("torch", "mlx")
PYTEST_SUPPORT = "ci_bench.worker.kinds.pytest.preloaded"


@dataclass(frozen=True)
class Likeness:
    """Of the values that such an id stands for."""

    digest: str
    is_plain: bool
    """Numbers and text alone, so that any difference is one of meaning."""


@dataclass(frozen=True)
class Placement:
    """Where a pytest benchmark runs, which is its own choice."""

    backend: str = "cpu"
    framework: str = "python"
    skipped: str | None = None
    """Why, if that backend is not wanted."""
    failed_early: bool = False
    """Before it used a device, so this one is a guess."""
    stateful: bool = False
    """It passes only if its target is called as often as `pedantic` says."""


@dataclass(frozen=True)
class Listing:
    """What importing one file gave."""

    file: str
    cases: list[tuple[Case, list[str] | None]] = field(default_factory=list)
    """Each with the backends that it is limited to."""
    stop: Stop | None = None
    sets_variables: bool = False
    """It sets variables that the framework reads on import, so its workers cannot be forks."""
    sets_settings: bool = False
    """It leaves state that other files must not meet, such as a thread count or module fixtures."""
    missing_framework: str | None = None
    """The file is written for it, and it is not installed."""
    refusals: dict[str, str] = field(default_factory=dict)
    """By case id: why a value of `--param` does not suit it."""
    pytest_files: tuple[str, ...] = ()
    """All the files of its pytest session. Empty for a native file."""
    placements: dict[str, Placement] = field(default_factory=dict)
    """By case id, for a pytest file."""
    likenesses: dict[str, Likeness] = field(default_factory=dict)
    """For those of its ids that are only a place in a list."""

    @property
    def isolated(self) -> bool:
        return self.sets_variables or self.sets_settings

    @property
    def broken(self) -> bool:
        return bool(self.stop and self.stop.failure and not self.missing_framework)

    def series(self, backends: dict[str, Sequence[str]], named: bool) -> Iterator[Measurement]:
        """One for each case and backend, with no samples. `backends` are by framework."""
        for case, limits in self.cases:
            if self.pytest_files:
                where = self.placements[case.id]
                placed = case.model_copy(update={"framework": where.framework})
                yield Measurement(case=placed, backend=where.backend, skipped=where.skipped)
                continue
            for backend in backends[case.framework]:
                allowed = limits is None or backend in limits
                reason = None if allowed else f"runs only on {', '.join(limits or ['no backend'])}"
                yield Measurement(case=case, backend=backend, skipped=reason)
        if self.stop is None:
            return
        case = Case(id=self.file, file=self.file, benchmark=Path(self.file).stem)
        error, skipped = self.stop.failure, self.stop.skipped
        affected = [name for name in BACKENDS if any(name in one for one in backends.values())]
        if self.pytest_files:
            affected = sorted({one.backend for one in self.placements.values()})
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
    listings: dict[str, Listing]
    modules: dict[str, str]
    """The file of each module that was imported."""
    left_out: Sequence[str] = ()
    """The ids of the files and cases that pytest ignores or deselects."""


def import_timeout(side: Side) -> float:
    return max(side.project.settings.timeout, SHORTEST_IMPORT_TIMEOUT)


def frameworks_to_preload(root: Path, files: Sequence[str]) -> list[str]:
    """Only torch and pytest are slow enough to import that forking pays."""
    kinds = PytestFiles(root)
    tests = [file for file in files if kinds.is_for_pytest(file)]
    needs_torch = any(_names(root, file, "torch") for file in files) or any(
        kinds.imports.reaches(root / file, "torch") for file in tests
    )
    return ["torch"] * needs_torch + [PYTEST_SUPPORT] * bool(tests)


def _names(root: Path, file: str, framework: str) -> bool:
    return is_built_in(file) or framework.encode() in (root / file).read_bytes()


def take_inventory(side: Side, files: Sequence[str], named: Sequence[str] = ()) -> Inventory:
    """`named` are the paths that led to the files. Below them, pytest may ignore some."""
    kinds = PytestFiles(side.root)
    tests = tuple(file for file in files if kinds.is_for_pytest(file))
    native = [file for file in files if file not in tests]
    modules: dict[str, str] = {}
    left_out: list[str] = []
    found = {
        listing.file: listing
        for group, pytest_files in ((native, ()), (tests, tests))
        for listing in _Lister(side, pytest_files, named, modules, left_out).listings(group)
    }
    # No worker can serve both kinds, nor can pytest import two modules of one name.
    names = Counter(Path(file).name for file in tests)
    apart = (file for file in found.keys() & tests if native or names[Path(file).name] > 1)
    found |= {file: replace(found[file], sets_settings=True) for file in apart}
    listings = {file: found[file] for file in files if file in found}
    return Inventory(listings, modules, left_out)


@dataclass
class _Lister:
    """For files of one kind."""

    side: Side
    pytest_files: tuple[str, ...]
    named: Sequence[str]
    modules: dict[str, str]
    left_out: list[str]
    _worker: Worker | None = None

    def listings(self, files: Sequence[str]) -> list[Listing]:
        try:
            return [listing for file in files if (listing := self._listing(file))]
        finally:
            self._dismiss()

    def _listing(self, file: str) -> Listing | None:
        # An error needs evidence: see it again in a worker that has imported nothing else.
        for _ in range(2):
            listing = self._list(file)
            failed = bool(listing and listing.broken)
            if failed or (listing and listing.isolated):
                self._dismiss()
            if not failed:
                break
        return listing

    def _list(self, file: str) -> Listing | None:
        empty = Listing(file, pytest_files=self.pytest_files)
        try:
            answer = self._discover(file)
        except Stopped as stopped:
            package = (stopped.stop.missing_module or "").removesuffix(".core")
            # A library that starts to need a framework has broken the files that never name it.
            meant = package in FRAMEWORKS and _names(self.side.root, file, package)
            return replace(empty, stop=stopped.stop, missing_framework=package if meant else None)
        self.left_out += answer.get("left_out", [])
        if file in self.left_out:
            return None
        cases = answer["cases"]
        return replace(
            empty,
            cases=[(Case.model_validate(one["case"]), one["backends"]) for one in cases],
            likenesses={k: Likeness(**one) for k, one in answer.get("likenesses", {}).items()},
            sets_variables=answer["sets_variables"],
            sets_settings=answer["sets_settings"] or answer.get("has_module_fixtures", False),
            refusals={one["case"]["id"]: one["refusal"] for one in cases if one["refusal"]},
        )

    def _discover(self, file: str) -> Message:
        side, tests, timeout = self.side, self.pytest_files, import_timeout(self.side)
        starting = not (self._worker and self._worker.alive)
        if starting:
            self._worker = side.start_ready_worker(tests=bool(tests))
        worker = self._worker
        assert worker
        worker.forget_output()
        if starting or not tests:
            preloaded = frameworks_to_preload(side.root, tests or [file])
            worker.ask("preload", START_TIMEOUT, modules=preloaded)
        if starting and tests:
            side.start_pytest([worker], tests, timeout)
        answer = worker.ask(
            "discover", timeout, file=file, **{"named": self.named} if tests else {}
        )
        self.modules |= worker.ask("modules", START_TIMEOUT)["modules"]
        return answer

    def _dismiss(self) -> None:
        if self._worker:
            self._worker.close()
