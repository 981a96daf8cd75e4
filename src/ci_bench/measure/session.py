"""One command's measuring: its scratch folder and interpreters, and the runs that result."""

import contextlib
import platform
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.measure.base_run import Change, base_run
from ci_bench.measure.benchmark_code import BenchmarkCode
from ci_bench.measure.build import base_checkout, set_up_head
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.caveats import interruption_caveat, measuring_caveats
from ci_bench.measure.checkout import Overlay
from ci_bench.measure.interpreter import Interpreter, locate_python, made_by_setup
from ci_bench.measure.listing import Listing, frameworks_to_preload
from ci_bench.measure.pairing import pair_up
from ci_bench.measure.pool import Side
from ci_bench.measure.probing import Devices
from ci_bench.measure.progress import Progress
from ci_bench.measure.provenance import Provenance
from ci_bench.measure.scheduler import Plan, Scheduler
from ci_bench.measure.selection import Selection
from ci_bench.measure.survey import Survey, survey
from ci_bench.model.run import Run
from ci_bench.worker.devices.device import CPU
from ci_bench.worker.imports import source_within


@dataclass(frozen=True)
class Sides:
    """Base and head, while both can still start workers."""

    head: Side
    base: Side
    overlay: Overlay
    devices: Devices
    progress: Progress


class Session(contextlib.ExitStack):
    """Leaving it ends every process and removes every temporary file."""

    sides: Sides
    """Once pairs have been measured."""

    def __init__(self, project: Project, selection: Selection) -> None:
        super().__init__()
        self._project, self._selection = project, selection
        self._files = selection.files(project.root)
        if not self._files:
            raise UsageError(
                "found no bench_*.py file and no test that uses the benchmark fixture "
                f"{selection.describe()}, under {project.root}"
            )
        has_git = (project.root / ".git").exists() and shutil.which("git")
        repository = Repository.find(project.root) if has_git else None
        self._commit = repository.resolve("HEAD") if repository else None
        # Asked before a setup command can touch anything.
        self._dirty = bool(repository and repository.is_dirty())
        self._progress = Progress()
        self.callback(self._progress.clear)
        scratch = tempfile.TemporaryDirectory(prefix="ci-bench-", ignore_cleanup_errors=True)
        self._scratch = Path(self.enter_context(scratch)).resolve()
        self._base_root: Path | None = None
        self._base_python: Path | None = None

    def build_base(self, commit: str, setup: str | None, python: str | None) -> None:
        """Before `survey`, so that an environment which both sides share ends up as head's."""
        project = self._project
        checkout = base_checkout(project, commit, setup, python, self._scratch, self._progress)
        root = self.enter_context(checkout)
        home = root / project.relative(project.home)
        self._base_python = made_by_setup(python, home) if setup else None
        self._base_root = root

    def survey(self) -> Survey:
        project, settings = self._project, self._project.settings
        if settings.setup:
            self._progress.announce("running the setup command")
            self._progress.clear()
            set_up_head(settings.setup, project)
        self._progress.announce("finding benchmarks and backends")
        interpreter = self._start_interpreter(locate_python(settings.python, project.home))
        self._head = self._side("head", project.root, interpreter)
        self._found = survey(self._head, self._selection, self._files, self._progress)
        self._selection, self._files = self._found.selection, list(self._found.inventory.listings)
        if interpreter.forks:
            self._preload(interpreter, _also_worth_preloading(self._found))
        return self._found

    def as_run(self, trials: Sequence[CaseState] = (), unsettled: Sequence[CaseState] = ()) -> Run:
        """Without trials: what head will measure, with no samples."""
        found, settings = self._found, self._project.settings
        return Run(
            commit=self._commit,
            dirty=self._dirty,
            runner=settings.runner or f"{platform.system()}-{platform.machine()}".lower(),
            shard=self._selection.shard,
            fingerprints=found.devices.fingerprints,
            measurements=[trial.head for trial in trials] or found.series,
            caveats=measuring_caveats(trials, unsettled, found, settings.budget),
        )

    def as_interrupted_run(self, trials: Sequence[CaseState]) -> Run:
        """Every case stays in it, or those that were not reached would later read as removed."""
        unmeasured = [trial for trial in trials if trial.runs and not trial.head.processes]
        for trial in unmeasured:
            trial.update_head(interrupted=True)
        run = self.as_run(trials)
        caveat = interruption_caveat(len(unmeasured), len(trials))
        return run.model_copy(update={"caveats": [caveat, *run.caveats]})

    def measure_head(self, plan: Plan, trials: Sequence[CaseState] = ()) -> Run:
        """A caller that gives the trials still has their samples after an interruption."""
        trials = trials or self.new_trials()
        with self._found.devices.in_use(self._progress, _timed_targets(trials)):
            unsettled = Scheduler(self._head, self._progress).run(trials, plan)
        return self.as_run(trials, unsettled)

    def measure_pairs(
        self, trials: Sequence[CaseState], plan: Plan, commit: str, base_paths: Sequence[str]
    ) -> tuple[Run, Run]:
        """Base and head. Raises BaseUnusable."""
        assert self._base_root, "build_base comes first"
        head, root = self._head, self._base_root
        own_python = self._base_python
        interpreter = self._start_interpreter(own_python) if own_python else head.interpreter
        base = self._side("base", root, interpreter)
        changed = Repository(head.root).changed_since(commit)
        code = self._benchmark_code()
        edited = [path for path in changed if code.holds(path)]
        absent = {file for file in self._files if not (root / file).exists()}
        overlay = Overlay(head.root, root, absent.union(edited))
        provenance = Provenance(head, base, changed)
        base_files = replace(self._selection, paths=base_paths).files(root)
        on_base = pair_up(trials, self._found, head, base, base_files, overlay, provenance)
        self.sides = Sides(head, base, overlay, self._found.devices, self._progress)
        scheduler = Scheduler(head, self._progress, (base, overlay), provenance.audit)
        with self._found.devices.in_use(self._progress, _timed_targets(trials)):
            unsettled = scheduler.run(trials, plan)
        run = self.as_run(trials, unsettled)
        helpers = sorted(provenance.imported_by_head.intersection(edited) - set(self._files))
        change = Change(commit, changed, helpers, code.could_be_helpers(changed))
        return base_run(trials, on_base, base, head, change, run), run

    def new_trials(self) -> list[CaseState]:
        listings = self._found.inventory.listings
        return [
            CaseState(one, listings.get(one.case.file) or Listing(one.case.file))
            for one in self._found.series
        ]

    def _benchmark_code(self) -> BenchmarkCode:
        root, home = self._project.root, self._project.relative(self._project.home)
        sources = (source_within(one, root) for one in self._found.inventory.modules.values())
        return BenchmarkCode(root, home, self._files, map(str, filter(None, sources)))

    def _side(self, name: str, root: Path, interpreter: Interpreter) -> Side:
        cache = self._scratch / f"compiled-{name}"
        on_wait, sweep = self._progress.still_waiting, self._selection.sweep
        return Side(root, interpreter, self._project, cache, on_wait, sweep)

    def _start_interpreter(self, python: Path) -> Interpreter:
        project = self._project
        interpreter = self.enter_context(contextlib.closing(Interpreter(python, self._scratch)))
        if self._base_python is None:
            self._preload(interpreter, frameworks_to_preload(project.root, self._files))
        return interpreter

    def _preload(self, interpreter: Interpreter, modules: Sequence[str]) -> None:
        roots = filter(None, (self._project.root, self._base_root))
        interpreter.become_fork_server(modules, self._project, roots)


def _also_worth_preloading(found: Survey) -> list[str]:
    """What the files got through other packages, and each worker would spend a second on."""
    # Importing the compiler may ask for a GPU, after which no fork could use it.
    on_cpu = set(found.devices.identities.values()) <= {CPU}
    slow = ["torch", *["torch._dynamo"] * on_cpu]
    return [name for name in slow if name in found.inventory.modules]


def _timed_targets(trials: Sequence[CaseState]) -> set[str]:
    return {trial.head.target for trial in trials if trial.runs}
