"""Measuring the working tree, alone or beside base, and making runs of the samples."""

import contextlib
import platform
import shutil
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.measure.base_run import Change, base_run, changed_pins
from ci_bench.measure.benchmark_code import BenchmarkCode
from ci_bench.measure.build import BaseBuild, BaseUnusable, set_up_head
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.caveats import interruption_caveat, measuring_caveats
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.environment import looked_for
from ci_bench.measure.follow_ups import add_own_metrics, fail_skips_from_broken_imports
from ci_bench.measure.listing import modules_to_preload, take_inventory
from ci_bench.measure.pairing import pair_up
from ci_bench.measure.plan import Planner, plan_alone
from ci_bench.measure.pool import WorkerPool
from ci_bench.measure.preloading import preload_dependencies
from ci_bench.measure.progress import Progress
from ci_bench.measure.provenance import Provenance
from ci_bench.measure.reach import Diff, Reach, Usage
from ci_bench.measure.scheduler import Scheduler
from ci_bench.measure.selection import Selection
from ci_bench.measure.survey import Survey, survey
from ci_bench.model.comparison import Comparison
from ci_bench.model.run import Run, Target
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.frameworks.registry import worth_preloading
from ci_bench.worker.imports import source_within
from ci_bench.worker.kinds import KINDS

_FINDING = "finding cases"


class Interrupted(SystemExit):
    """A signal ended the measuring. `result` holds what had been measured by then."""

    def __init__(self, status: int, result: Run | Comparison) -> None:
        super().__init__(status)
        self.result = result


class Session(contextlib.ExitStack):
    """Leaving the session ends every process and removes every temporary file."""

    def __init__(self, project: Project, selection: Selection) -> None:
        super().__init__()
        self._project, self._selection = project, selection
        self._files = selection.files(project.root)
        if not (self._files or selection.commands):
            sought = " and no ".join(kind.description for kind in KINDS[::-1] if kind.description)
            raise UsageError(
                f"found no {sought} {selection.describe()}, under {project.root}; "
                "to measure a script or a program, give --command"
            )
        has_git = (project.root / ".git").exists() and shutil.which("git")
        repository = Repository.find(project.root) if has_git else None
        self._commit = repository.resolve("HEAD") if repository else None
        # This is asked before a setup command can touch anything.
        self._dirty = bool(repository and repository.is_dirty())
        progress = Progress()
        self.callback(progress.clear)
        self.pool = self.enter_context(WorkerPool(project, selection.sweep, progress))
        self.head = self.pool.working_tree
        self._base: Checkout | BaseUnusable | None = None
        self._survey: Survey | None = None
        self._head_is_set_up = False
        self._budget = project.settings.budget
        self.signal_status: int | None = None
        """The exit status for the signal that ended the measuring, if one did."""

    def _check_filters(self) -> None:
        """Raise UsageError for a mistyped `-k` or `--param`, so that it costs no build of base."""
        if not (self._selection.patterns or self._selection.sweep):
            return
        # Head's setup must run after base's, so it runs now only to confirm a likely mistake.
        if not self._project.settings.setup or self._filters_seem_wrong():
            self.survey()

    def _filters_seem_wrong(self) -> bool:
        """Try the filters on the working tree as it is. Unbuilt, it may be unable to tell."""
        if self._selection.commands:
            return False
        try:
            inventory = take_inventory(self.pool, self.head, self._files, self._selection.paths)
        except UsageError:  # The setup command is what makes the interpreter.
            return False
        finally:
            self.pool.stop_interpreter()
        cases = [listed.case for listed in inventory.cases]
        unknown = self._selection.sweep.keys() - {name for case in cases for name in case.params}
        is_whole = not any(listing.stop for listing in inventory.listings.values())
        return is_whole and (bool(unknown) or not any(map(self._selection.matches, cases)))

    def build_base(self, commit: str, settings: Settings) -> BaseUnusable | None:
        """Check base out and build it, for head too where one build serves both.

        A failure is returned, and raised if base is then used.
        """
        with self.pool.progress.phase("building"):
            return self._build_base(commit, settings)

    def _build_base(self, commit: str, settings: Settings) -> BaseUnusable | None:
        self._base_commit = commit
        build = BaseBuild(self._project, commit, settings)
        if not build.serves_both_sides:
            self._check_filters()
            if build.is_cached:
                # Only what head's setup installs today can tell whether that build is out of date.
                self._set_up_head()
        try:
            self._base = self.enter_context(self.pool.check_out(commit, settings, "base"))
        except BaseUnusable as error:
            self._base = error
        if self.pool.has_run_setup:
            # It may have installed base into the environment that both sides share. Head's setup
            # must run last, so that the user is left with head's, and any survey is out of date.
            self._survey, self._head_is_set_up = None, False
            self.pool.stop_interpreter()
        if isinstance(self._base, Checkout) and not self._head_is_set_up:
            self._head_is_set_up = build.lend_to_head(self._base.root, self.pool.progress)
            if self.pool.has_run_setup and not self._head_is_set_up:
                self._set_up_head()
                build.note_toolchain(self._base.root)
        return self._base if isinstance(self._base, BaseUnusable) else None

    @property
    def base(self) -> Checkout:
        """Base's checkout. This raises BaseUnusable if it could not be built."""
        assert self._base, "build_base comes first"
        if isinstance(self._base, BaseUnusable):
            raise self._base
        return self._base

    def survey(self) -> Survey:
        """Set head up and find its cases and backends, unless that has been done."""
        if self._survey is None:
            self._set_up_head()
            with self.pool.progress.phase(_FINDING):
                self._survey = self._take_survey()
        return self._survey

    def _take_survey(self) -> Survey:
        pool = self.pool
        pool.progress.announce("finding benchmarks and backends")
        pool.preload(modules_to_preload(self._project.root, self._files))
        found = survey(pool, self.head, self._selection, self._files)
        if pool.forks:
            # The files may have reached a slow library through other packages.
            on_cpu = not any(BACKENDS[t.backend].on_gpu for t in found.devices.identities)
            pool.preload(worth_preloading(found.inventory.modules, on_cpu=on_cpu))
        return found

    def _set_up_head(self) -> None:
        if (command := self._project.settings.setup) and not self._head_is_set_up:
            self.pool.progress.announce("running the setup command")
            self.pool.progress.clear()
            with self.pool.progress.phase("building"):
                set_up_head(command, self._project)
            self._head_is_set_up = True

    def new_states(self) -> list[CaseState]:
        found = self.survey()
        listings, traits_of = found.inventory.listings, found.devices.traits_of
        return [
            CaseState(one, listings.get(one.case.file), device=traits_of(one.runs_on))
            for one in found.series
        ]

    def measure_head(self, states: Sequence[CaseState], changed: Sequence[str] = ()) -> Run:
        """Measure head alone. Its binaries must be newer than the `changed` compiled sources."""
        with self.pool.progress.phase(_FINDING):
            preload_dependencies(self.pool, {self.head: self.survey().inventory})
        if not changed or self._project.settings.setup:
            return self._measure(Scheduler(self.pool, self.head), states, plan_alone)
        audit = Provenance(self.pool, self.head, self.head, changed).binaries.audit_alone
        return self._measure(Scheduler(self.pool, self.head, audit=audit), states, plan_alone)

    def measure_pairs(
        self, states: Sequence[CaseState], planner: Planner, base_paths: Sequence[str]
    ) -> tuple[Run, Run]:
        """Measure in pairs, and return base's run and head's. This may raise BaseUnusable."""
        head, base, found, project = self.head, self.base, self.survey(), self._project
        files = list(found.inventory.listings)
        changed = Repository(head.root).changed_since(self._base_commit)
        imported = (source_within(file, head.root) for file in found.inventory.modules.values())
        loaded, home = set(map(str, filter(None, imported))), project.relative(project.home)
        commands = [program.command for program in found.inventory.programs]
        code = BenchmarkCode(head.root, home, files, loaded, commands)
        edited = [path for path in changed if code.holds(path)]
        wanted = [*files, *code.scripts.all.intersection(changed)]
        absent = {file for file in wanted if not (base.root / file).exists()}
        base.set_overlay(head.root, absent.union(edited))

        other_dependencies = bool(base.python and changed_pins(changed, base.root, head.root))
        diff = Diff(base.root, head.root, changed, code.holds, other_dependencies)
        reach = self.reach = Reach(self.pool, head, base, diff)
        provenance = Provenance(self.pool, head, base, changed)
        base_files = replace(found.selection, paths=base_paths).files(base.root)
        with self.pool.progress.phase(_FINDING):
            on_base = pair_up(self.pool, states, found, base_files, provenance)
            # A statement that runs on import may prepare something for a dependency's own import.
            if not diff.touches(Usage(modules=loaded)):
                preload_dependencies(self.pool, {head: found.inventory, base: on_base.inventory})

        def follow_up(has_time: Callable[[], bool]) -> None:
            provenance.require_built_files()
            lost = [
                n for n, path in provenance.imported_only_by_base().items() if not code.holds(path)
            ]
            fail_skips_from_broken_imports(self.pool, head, states, on_base.unpaired, lost)
            add_own_metrics(self.pool, base, states, has_time)

        scheduler = Scheduler(self.pool, head, base, audit=provenance.audit, record=reach.record)
        run = self._measure(scheduler, states, planner, follow_up)

        helpers = sorted(provenance.imported_by_head.intersection(edited) - set(wanted))
        possible = code.could_be_helpers(changed)
        apart = (path for path in changed if path not in absent and not code.holds(path))
        doubts = [*provenance.caveats(), *code.scripts.caveats(apart)]
        change = Change(self._base_commit, base, changed, helpers, possible, doubts)
        return base_run(project, change, states, on_base, run), run

    def as_run(self, states: Sequence[CaseState] = (), unsettled: Sequence[CaseState] = ()) -> Run:
        """Make head's run. Without `states`, it lists what will be measured, with no samples."""
        found, settings = self.survey(), self._project.settings
        return Run(
            commit=self._commit,
            dirty=self._dirty,
            runner=settings.runner or f"{platform.system()}-{platform.machine()}".lower(),
            shard=self._selection.shard,
            fingerprints=found.devices.saved_fingerprints,
            duration=self.pool.progress.duration(),
            peak_bandwidths=found.devices.saved_peak_bandwidths,
            measurements=[state.head for state in states] or found.series,
            caveats=measuring_caveats(
                states, unsettled, found, settings.budget, looked_for(self.pool.scratch)
            ),
        )

    def _measure(
        self,
        scheduler: Scheduler,
        states: Sequence[CaseState],
        planner: Planner,
        follow_up: Callable[[Callable[[], bool]], None] = lambda has_time: None,
    ) -> Run:
        """Run the scheduler. A signal ends it early, and leaves the samples taken so far."""
        progress, devices = self.pool.progress, self.survey().devices
        try:
            with devices.in_use(progress, _timed_targets(states)), progress.phase("measuring"):
                started = time.monotonic()
                try:
                    unsettled = scheduler.run(states, planner, self._budget)
                    follow_up(lambda: time.monotonic() - started < self._budget)
                finally:  # If base turns out to be unusable, head alone gets only the rest.
                    self._budget -= time.monotonic() - started
        except (KeyboardInterrupt, SystemExit) as ending:
            # A cancelled job is signalled more than once, which must not cost the results.
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            self.signal_status = getattr(ending, "code", 128 + signal.SIGINT)
            return self._as_interrupted_run(states)
        return self.as_run(states, unsettled)

    def _as_interrupted_run(self, states: Sequence[CaseState]) -> Run:
        """Make a run that keeps every case, so that those not reached do not read as removed."""
        unmeasured = [state for state in states if state.runs and not state.head.processes]
        for state in unmeasured:
            state.update_head(interrupted=True)
        for state in states:
            state.update_head(cut_by_signal=bool(state.head.processes))
        run = self.as_run(states)
        caveat = interruption_caveat(len(unmeasured), len(states))
        return run.model_copy(update={"caveats": [caveat, *run.caveats]})


def _timed_targets(states: Sequence[CaseState]) -> set[Target]:
    return {state.head.runs_on for state in states if state.runs}
