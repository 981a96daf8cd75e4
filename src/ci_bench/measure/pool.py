"""The pool that owns a command's checkouts, and starts and ends all of its workers."""

import contextlib
import random
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.measure.build import BaseUnusable, built_tree
from ci_bench.measure.checkout import Checkout, Version
from ci_bench.measure.environment import withheld_from_the_user
from ci_bench.measure.interpreter import START_TIMEOUT, Interpreter, locate_python, made_by_setup
from ci_bench.measure.launchers import Launchers, Seeds
from ci_bench.measure.progress import Progress
from ci_bench.measure.worker import Stop, Stopped, Worker, ask_all
from ci_bench.model.run import Target
from ci_bench.worker import protocol
from ci_bench.worker.imports import source_within
from ci_bench.worker.kinds.protocol import Kind
from ci_bench.worker.parameters import Sweep
from ci_bench.worker.process_state import cache_variables, only_device
from ci_bench.worker.redirection import FOLDER_VARIABLE

_SHORTEST_IMPORT_TIMEOUT = 20


def import_timeout(settings: Settings) -> float:
    """Return the time allowed for a step that may import. `timeout` alone may be too short."""
    return max(settings.timeout, _SHORTEST_IMPORT_TIMEOUT)


@dataclass(frozen=True)
class SuiteFiles:
    """All of a command's files that are of one kind. A worker opens them as one suite."""

    kind: Kind
    files: tuple[str, ...]


class Workers(Protocol):
    """What measuring needs of a pool. Tests pass in one with simulated workers."""

    project: Project
    settings: Settings
    sweep: Sweep
    progress: Progress
    scratch: Path

    def start(self, checkout: Checkout, *, fork: bool, chooses_device: bool) -> Worker:
        """Start a worker. The caller receives its first reply, so that two can start together."""

    def hash_seed(self, checkout: Checkout, *, fork: bool) -> int | None:
        """Return the seed that a worker would get now, or None if the user has set it."""

    def change_seed(self, had: Seeds, *, fresh: bool) -> None:
        """Give later workers another seed. Where that is dear, only `fresh` insists on it."""


class WorkerPool(contextlib.ExitStack):
    """Leaving the pool ends every process and removes every temporary file."""

    def __init__(self, project: Project, sweep: Sweep, progress: Progress) -> None:
        super().__init__()
        self.project, self.settings, self.progress = project, project.settings, progress
        self.sweep = sweep
        scratch = tempfile.TemporaryDirectory(prefix="ci-bench-", ignore_cleanup_errors=True)
        self.scratch = Path(self.enter_context(scratch)).resolve()
        self.working_tree = Checkout(project.root, self.scratch / "compiled")
        self.has_run_setup = False
        """Whether a `setup` command has run for a checkout, and may have changed what is shared."""
        self._checkouts = [self.working_tree]
        self._launchers = Launchers(
            lambda: locate_python(self.settings.python, project.home),
            self.scratch,
            fork=self.settings.fork_server,
        )
        self._preloaded: protocol.Preloaded | None = None
        self._forks = False
        self.callback(self.stop_interpreter)
        if withheld := withheld_from_the_user():
            progress.announce(f"withholding what may be secret: {', '.join(withheld)}")

    @contextlib.contextmanager
    def check_out(self, commit: str, settings: Settings, name: str | None) -> Iterator[Checkout]:
        """Export and build a commit with its own settings. Raise BaseUnusable if that fails.

        Messages call it by `name`, or else by its id.
        """
        project, scratch = self.project, Path(tempfile.mkdtemp(dir=self.scratch))

        def note_setup() -> None:
            self.has_run_setup = True

        with contextlib.ExitStack() as cleanup:
            cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
            tree = built_tree(project, commit, name, settings, scratch, self.progress, note_setup)
            root = cleanup.enter_context(tree)
            self._launchers.renew_bare()  # Python reads what `setup` installs only as it starts.
            home = root / project.relative(project.home)
            python = made_by_setup(settings.python, home) if settings.setup else None
            checkout = Checkout(root, scratch / "compiled", python)
            if python:
                try:
                    locate_python(str(python), home)
                except UsageError as error:
                    raise BaseUnusable(str(error)) from error
                cleanup.callback(self.stop_interpreter, python)
            checkout.restore()
            cleanup.callback(checkout.restore)
            self._checkouts.append(checkout)
            cleanup.callback(self._checkouts.remove, checkout)
            self._forks = self._forks and self._can_fork_for(checkout)
            yield checkout

    @property
    def may_preload(self) -> bool:
        has_failed = self._preloaded and not self._forks
        own_python = any(checkout.python for checkout in self._checkouts)
        return self._launchers.may_fork and not (has_failed or own_python)

    def preload(self, modules: Sequence[str], dependencies: Sequence[str] = ()) -> None:
        """Import modules in the fork servers, so that workers can be forks that have them.

        The time of the `dependencies` still counts towards the project's import.
        """
        if (modules or dependencies) and self.may_preload:
            self._preloaded = self._launchers.preload(modules, dependencies)
            self._forks = all(map(self._can_fork_for, self._checkouts))

    @property
    def forks(self) -> bool:
        return self._forks

    def start(self, checkout: Checkout, *, fork: bool, chooses_device: bool) -> Worker:
        project, root = self.project, checkout.root
        # Extensions are built by name, so in one folder the sides would load each other's.
        extensions = None if checkout is self.working_tree else Path(f"{root}.extensions")
        variables = cache_variables(checkout.cache, extensions)
        variables[FOLDER_VARIABLE] = str(checkout.cache / "bytecode")
        if chooses_device and self.settings.names_a_device:
            variables |= only_device(self.settings.device_id)
        launcher = self._launcher(checkout, fork)
        forks = self._launchers.may_fork and launcher.wait_until_ready()["forkable"]
        worker = Worker(launcher, root, fork=forks, on_wait=self.progress.still_waiting)
        checkout.add_worker(worker)
        worker.send(
            protocol.EnterCheckout(
                root=str(root),
                home=project.relative(project.home),
                import_paths=project.import_folders,
                working_tree=str(project.root),
                variables=variables,
                sweep=self.sweep,
            )
        )
        return worker

    def hash_seed(self, checkout: Checkout, *, fork: bool) -> int | None:
        return self._launcher(checkout, fork).hash_seed

    def change_seed(self, had: Seeds, *, fresh: bool) -> None:
        self._launchers.change_seed(had, fresh=fresh, uses_servers=self._forks)

    def local_installs(self, checkout: Checkout) -> dict[str, list[str]]:
        """Ask which modules of a checkout's interpreter were installed from which folder."""
        with WorkerGroup(self, [checkout]) as group:
            return group.ready()[0].ask(protocol.LocalInstalls(), START_TIMEOUT)

    def stop_interpreter(self, python: Path | None = None) -> None:
        """Stop a Python's launchers, by default the shared one's. A worker then starts another."""
        self._launchers.stop(python)
        if python is None:
            self._preloaded, self._forks = None, False

    def _launcher(self, checkout: Checkout, fork: bool) -> Interpreter:
        launchers = self._launchers
        return launchers.server() if fork and self._forks else launchers.bare(checkout.python)

    def _can_fork_for(self, checkout: Checkout) -> bool:
        """Tell whether forks of a fork server would run this checkout's own code.

        Forks share their launcher's address layout. That cancels out only if every side is a fork,
        so one checkout that cannot use them turns them off for all.
        """
        if checkout.python or not (self._preloaded and self._preloaded["forkable"]):
            return False
        modules = self._preloaded["modules"]
        packages = {name.partition(".")[0] for name in modules}
        folders = [checkout.root / folder for folder in self.project.import_folders]
        shadowed = any(
            (folder / name / "__init__.py").exists() or (folder / f"{name}.py").exists()
            for folder in folders
            for name in packages
        )
        files = (file for name, file in modules.items() if name in packages)
        return not shadowed and not any(source_within(file, checkout.root) for file in files)


class WorkerGroup(contextlib.AbstractContextManager["WorkerGroup"]):
    """One worker for each of some checkouts, which serve the same requests.

    Listing, probing, timing and profiling all get their workers from a group. It starts them when
    they are first needed, and again after they have been ended.
    """

    def __init__(
        self, pool: Workers, checkouts: Sequence[Checkout], rng: random.Random | None = None
    ) -> None:
        self.checkouts, self.settings = checkouts, pool.settings
        self.hash_seed: int | None = None
        """The seed that its latest workers share."""
        self._pool, self._rng = pool, rng or random.Random()
        self._workers: dict[Checkout, Worker] = {}
        self._loaded_files: set[str] = set()
        self._has_stopped = False
        self._caches: list[str] = []
        """The folders into which its cold workers compile."""

    def __exit__(self, *_: object) -> None:
        self.end()

    @property
    def is_running(self) -> bool:
        return bool(self._workers) and all(worker.alive for worker in self._workers.values())

    @property
    def has_first_workers(self) -> bool:
        """Tell whether its first workers still run, and have finished every case."""
        return self.is_running and not self._has_stopped

    def ready(
        self,
        suite: SuiteFiles | None = None,
        file: str | None = None,
        target: Target | None = None,
        *,
        version: Version | None = None,
        sets_variables: bool = False,
        cold: bool = False,
        first: protocol.Request[None] | None = None,
    ) -> list[Worker]:
        """Return the workers in the order of the checkouts. Raise Stopped if a step fails.

        They have the suite and the backend open, and the file loaded. Only `file` may differ
        between two calls while the workers run. New workers get the request `first` before they
        import any of the project's code. `cold` workers are always new, are no forks, and have
        empty compile caches.
        """
        if cold:
            self.end()
        for checkout in self.checkouts:
            if version:
                checkout.use(version)
        chooses_device = bool(suite and suite.kind.chooses_device)
        starting = not self.is_running
        if starting:
            try:
                self._start(fork=not (sets_variables or cold), chooses_device=chooses_device)
            except Stopped as stopped:
                if target:  # Measuring is under way, and one lost worker must not end all of it.
                    raise
                failure = stopped.stop.failure
                cause = failure and f"{failure.message} {failure.details[-200:]}".strip()
                raise InfrastructureError(f"cannot start a worker: {cause}") from stopped
        workers = [self._workers[checkout] for checkout in self.checkouts]
        if cold and target:
            self._empty_caches(workers, target)
        # A framework reads its variables on import, so a file that sets some must come first.
        if starting and target and not sets_variables:
            self._open_backend(workers, target, chooses_device)
        if starting and first:
            ask_all(workers, first, START_TIMEOUT)
        if starting and suite:
            self._open_suite(workers, suite)
        if file and file not in self._loaded_files:
            ask_all(workers, protocol.LoadFile(file), import_timeout(self.settings))
            self._loaded_files.add(file)
        if starting and target and sets_variables:
            self._open_backend(workers, target, chooses_device)
        return workers

    def recover(self, stopped: Stopped) -> dict[Checkout, Stop]:
        """Tear down the case that stopped, and tell on which sides it did.

        The workers are replaced after a failure, which may have corrupted their state. A skip is
        harmless.
        """
        self._has_stopped = True
        stops = {
            checkout: stopped.stops[worker]
            for checkout, worker in self._workers.items()
            if worker in stopped.stops
        }
        if not self.finish_quietly() or any(stop.failure for stop in stops.values()):
            self.end()
        return stops

    def finish_quietly(self) -> bool:
        """Tear the current case down, and tell whether the workers are fit for another."""
        living = [worker for worker in self._workers.values() if worker.alive]
        try:
            return not any(ask_all(living, protocol.Finish(), self.settings.timeout))
        except Stopped:
            return False

    def end(self) -> None:
        for worker in self._workers.values():
            worker.close()
        while self._caches:
            shutil.rmtree(self._caches.pop(), ignore_errors=True)
        self._workers, self._loaded_files, self._has_stopped = {}, set(), True

    def _start(self, *, fork: bool, chooses_device: bool) -> None:
        if self._workers:
            self.end()
        for checkout in self._rng.sample(self.checkouts, len(self.checkouts)):
            worker = self._pool.start(checkout, fork=fork, chooses_device=chooses_device)
            self._workers[checkout] = worker
            self.hash_seed = self._pool.hash_seed(checkout, fork=fork)
        for worker in self._workers.values():
            worker.receive(START_TIMEOUT)

    def _empty_caches(self, workers: list[Worker], target: Target) -> None:
        for worker in workers:
            self._caches.append(tempfile.mkdtemp(prefix="cold-", dir=self._pool.scratch))
            worker.ask(protocol.EmptyCaches(self._caches[-1], target.framework), START_TIMEOUT)

    def _open_backend(self, workers: list[Worker], target: Target, chooses_device: bool) -> None:
        # Cases that choose their own device see only the one that the user named, as device 0.
        device_id = 0 if chooses_device else self.settings.device_id
        ask_all(workers, protocol.OpenBackend(*target, device_id, chooses_device), START_TIMEOUT)

    def _open_suite(self, workers: list[Worker], suite: SuiteFiles) -> None:
        arguments, timeout = (
            runner_arguments(suite.kind, self.settings),
            import_timeout(self.settings),
        )
        request = protocol.OpenSuite(
            suite.kind.name, suite.files, arguments, str(self._pool.scratch)
        )
        ask_all(workers, request, timeout)
        for worker in workers:
            worker.teardown_timeout = timeout


def runner_arguments(kind: Kind, settings: Settings) -> list[str]:
    return list(getattr(settings, kind.arguments_setting)) if kind.arguments_setting else []
