"""Asking a side which cases it has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ci_bench.backends.catalogue import BACKENDS
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.side import Side
from ci_bench.measure.worker import Stop, Stopped, Worker
from ci_bench.results.run import Case, Failure, Measurement
from ci_bench.worker.built_in import is_built_in

SHORTEST_IMPORT_TIMEOUT = 20
FRAMEWORKS = ("torch", "mlx")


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
    missing_framework: str | None = None
    """The file is written for it, and it is not installed."""
    refusals: dict[str, str] = field(default_factory=dict)
    """By case id: why a value of `--param` does not suit it."""

    def series(self, backends: dict[str, Sequence[str]], named: bool) -> Iterator[Measurement]:
        """One for each case and backend, with no samples. `backends` are by framework."""
        for case, limits in self.cases:
            for backend in backends[case.framework]:
                allowed = limits is None or backend in limits
                reason = None if allowed else f"runs only on {', '.join(limits or ['no backend'])}"
                yield Measurement(case=case, backend=backend, skipped=reason)
        if self.stop is None:
            return
        case = Case(id=self.file, file=self.file, benchmark=Path(self.file).stem)
        error, skipped = self.stop.failure, self.stop.skipped
        affected = [name for name in BACKENDS if any(name in one for one in backends.values())]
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


def frameworks_to_preload(root: Path, files: Sequence[str]) -> list[str]:
    """Only torch is slow enough to import that forking pays."""
    return ["torch"] if any(_names(root, file, "torch") for file in files) else []


def _names(root: Path, file: str, framework: str) -> bool:
    return is_built_in(file) or framework.encode() in (root / file).read_bytes()


def take_inventory(side: Side, files: Sequence[str]) -> Inventory:
    timeout = max(side.project.settings.timeout, SHORTEST_IMPORT_TIMEOUT)
    inventory = Inventory({}, {})
    worker: Worker | None = None
    try:
        for file in files:
            # An error needs evidence: see it again in a worker that has imported nothing else.
            for _ in range(2):
                worker = worker if worker and worker.alive else side.start_ready_worker()
                listing = _list_file(worker, side, file, timeout, inventory.modules)
                failed = (
                    bool(listing.stop and listing.stop.failure) and not listing.missing_framework
                )
                if failed or listing.sets_variables or listing.sets_settings:
                    worker.close()
                if not failed:
                    break
            inventory.listings[file] = listing
    finally:
        if worker:
            worker.close()
    return inventory


def _list_file(
    worker: Worker, side: Side, file: str, timeout: float, modules: dict[str, str]
) -> Listing:
    try:
        worker.forget_output()
        worker.ask("preload", START_TIMEOUT, modules=frameworks_to_preload(side.root, [file]))
        answer = worker.ask("discover", timeout, file=file)
        modules |= worker.ask("modules", START_TIMEOUT)["modules"]
    except Stopped as stopped:
        package = (stopped.stop.missing_module or "").removesuffix(".core")
        # A library that starts to need a framework has broken the files that never name it.
        meant = package in FRAMEWORKS and _names(side.root, file, package)
        return Listing(file, stop=stopped.stop, missing_framework=package if meant else None)
    cases = [(Case.model_validate(one["case"]), one["backends"]) for one in answer["cases"]]
    refusals = {one["case"]["id"]: one["refusal"] for one in answer["cases"] if one["refusal"]}
    return Listing(
        file, cases, None, answer["sets_variables"], answer["sets_settings"], refusals=refusals
    )
