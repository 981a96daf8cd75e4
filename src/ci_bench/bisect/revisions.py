"""Checkouts of many commits, which all run one version of the benchmarks: the working tree's."""

import contextlib
import functools
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_bench.bisect.frozen_benchmarks import FrozenBenchmarks
from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.errors import UsageError
from ci_bench.measure.build import BaseUnusable, base_checkout
from ci_bench.measure.interpreter import (
    START_TIMEOUT,
    Interpreter,
    locate_python,
    made_by_setup,
)
from ci_bench.measure.listing import frameworks_to_preload, take_inventory
from ci_bench.measure.locks import wait_for_lock
from ci_bench.measure.pool import Side
from ci_bench.measure.progress import Progress
from ci_bench.measure.provenance import Provenance
from ci_bench.measure.sampling import Audit
from ci_bench.worker.imports import source_within
from ci_bench.worker.parameters import Sweep


@dataclass
class _Checkout:
    root: Path
    scratch: Path
    own_interpreter: Interpreter | None
    cleanup: contextlib.ExitStack
    side: Side | None = None


class Revisions(contextlib.ExitStack):
    """Leaving it ends every process and removes every temporary file."""

    def __init__(
        self,
        project: Project,
        files: Sequence[str],
        sweep: Sweep,
        settings_at: Callable[[str], Settings],
        progress: Progress,
    ) -> None:
        """`settings_at` gives a commit's `setup` and `python`."""
        super().__init__()
        self._project, self._files, self._sweep = project, files, sweep
        self._settings_at, self._progress = settings_at, progress
        scratch = tempfile.TemporaryDirectory(prefix="ci-bench-", ignore_cleanup_errors=True)
        self._scratch = Path(self.enter_context(scratch)).resolve()
        self._checkouts: dict[str, _Checkout] = {}
        self._broken: dict[str, BaseUnusable] = {}
        self._has_cache = False
        self.benchmarks = FrozenBenchmarks.copy_of(project, files, self._scratch / "benchmarks")
        self.callback(self.keep, ())

    def build(self, commit: str) -> None:
        """Raises BaseUnusable. Build both ends before asking for a side."""
        if commit not in self._checkouts and commit not in self._broken:
            try:
                self._checkouts[commit] = self._check_out(commit)
            except (BaseUnusable, UsageError) as error:
                self._broken[commit] = BaseUnusable(str(error).replace(" on base", ""))
        if commit in self._broken:
            raise self._broken[commit]

    def side(self, commit: str) -> Side:
        """Raises BaseUnusable."""
        self.build(commit)
        checkout = self._checkouts[commit]
        if checkout.side is None:
            interpreter = checkout.own_interpreter or self._shared_interpreter
            side = self._side(checkout.root, interpreter, checkout.scratch)
            if not (self._project.settings.setup or checkout.own_interpreter):
                # This hands generated version files over, and refuses to go without a built one.
                working = self._working_side
                Provenance(working, side, []).audit(working, self._working_modules)
            checkout.side = side
        return checkout.side

    def keep(self, commits: Collection[str]) -> None:
        """Frees the others. Each can hold a whole environment."""
        with contextlib.ExitStack() as closing:
            for commit in self._checkouts.keys() - commits:
                closing.push(self._checkouts.pop(commit).cleanup)

    def audit(self, one: Side, other: Side, changed: Sequence[str]) -> Audit:
        """Proves that neither imports the other's code, or the working tree's."""
        proofs = {one: [Provenance(other, one, changed)], other: [Provenance(one, other, changed)]}
        for side, own in proofs.items():
            if not any(side.interpreter is at.own_interpreter for at in self._checkouts.values()):
                own.append(Provenance(self._working_side, side, changed))

        def audit(side: Side, modules: dict[str, str]) -> None:
            for proof in proofs[side]:
                proof.audit(side, modules)

        return audit

    def took_over_the_environment(self) -> bool:
        """Whether `setup` has installed a checkout into the interpreter that all of them share."""
        checkouts = self._checkouts.values()
        if not self._has_cache or all(one.own_interpreter for one in checkouts):
            return False
        with contextlib.closing(self._working_side.start_ready_worker()) as worker:
            folders = worker.ask("installs", START_TIMEOUT)["installs"]
        return any(source_within(folder, one.root) for folder in folders for one in checkouts)

    def _check_out(self, commit: str) -> _Checkout:
        project, settings = self._project, self._settings_at(commit)
        if settings.setup:
            self._wait_for_cache()
        with contextlib.ExitStack() as cleanup:
            scratch = Path(tempfile.mkdtemp(dir=self._scratch))
            cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
            progress = _Renaming(self._progress, commit)
            checkout = base_checkout(
                project, commit, settings.setup, settings.python, scratch, progress
            )
            root = cleanup.enter_context(checkout)
            cleanup.enter_context(self.benchmarks.laid_over(root))
            home, interpreter = root / project.relative(project.home), None
            if settings.setup and made_by_setup(settings.python, home):
                interpreter = Interpreter(locate_python(settings.python, home), scratch)
                cleanup.callback(interpreter.close)
            return _Checkout(root, scratch, interpreter, cleanup.pop_all())

    def _wait_for_cache(self) -> None:
        """A search locks several cached builds at once, so two could wait for each other."""
        if self._has_cache:
            return
        folder = os.open(self._project.home, os.O_RDONLY)
        self.callback(os.close, folder)
        with contextlib.suppress(OSError):  # NFS locks no folder.
            wait_for_lock(folder, self._progress, "another bisect of this project")
        self._has_cache = True

    @functools.cached_property
    def _shared_interpreter(self) -> Interpreter:
        project, checkouts = self._project, self._checkouts.values()
        interpreter = Interpreter(
            locate_python(project.settings.python, project.home), self._scratch
        )
        self.callback(interpreter.close)
        if not any(one.own_interpreter for one in checkouts):
            modules = frameworks_to_preload(self.benchmarks.folder, self._files)
            roots = [project.root, *(one.root for one in checkouts)]
            interpreter.become_fork_server(modules, project, roots)
        return interpreter

    @functools.cached_property
    def _working_side(self) -> Side:
        """Never timed."""
        return self._side(self._project.root, self._shared_interpreter, self._scratch)

    @functools.cached_property
    def _working_modules(self) -> dict[str, str]:
        modules = take_inventory(self._working_side, self._files).modules
        root = self._project.root
        return {name: file for name, file in modules.items() if source_within(file, root)}

    def _side(self, root: Path, interpreter: Interpreter, scratch: Path) -> Side:
        cache, on_wait = scratch / "compiled", self._progress.still_waiting
        return Side(root, interpreter, self._project, cache, on_wait, self._sweep)


class _Renaming(Progress):
    """Names the commit where a check speaks of base."""

    def __init__(self, progress: Progress, commit: str) -> None:
        super().__init__()
        self._progress, self._commit = progress, commit

    def announce(self, activity: str) -> None:
        self._progress.announce(re.sub(r"\bbase(, \w+)?", self._commit[:7], activity))
