"""Checkouts of many commits, which all run one version of the benchmarks: the working tree's."""

import contextlib
import functools
import os
import shutil
from collections.abc import Callable, Collection, Sequence

from ci_bench.config.settings import Settings
from ci_bench.errors import UsageError
from ci_bench.git.command import git
from ci_bench.git.repository import Repository
from ci_bench.measure.benchmark_code import BenchmarkCode
from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.commands.definitions import ChosenCommand
from ci_bench.measure.distributions import same_content
from ci_bench.measure.listing import modules_to_preload, take_inventory
from ci_bench.measure.locks import wait_for_lock
from ci_bench.measure.pool import WorkerPool
from ci_bench.measure.provenance import Provenance
from ci_bench.measure.sampling import Audit
from ci_bench.worker.imports import source_within
from ci_bench.worker.protocol import Modules


class Revisions:
    def __init__(
        self,
        pool: WorkerPool,
        files: Sequence[str],
        settings_at: Callable[[str], Settings],
        commands: Sequence[ChosenCommand] = (),
    ) -> None:
        """`settings_at` gives a commit's `setup` and `python`."""
        self.pool, self._files, self._settings_at = pool, files, settings_at
        self._checkouts: dict[str, Checkout] = {}
        self._cleanups: dict[str, contextlib.ExitStack] = {}
        self._ready: set[Checkout] = set()
        self._broken: dict[str, BaseUnusable] = {}
        self._has_cache = False
        self._benchmarks = pool.scratch / "benchmarks"
        project, self._commands = pool.project, commands
        home, defined = project.relative(project.home), (one.command for one in commands)
        self._code = BenchmarkCode(project.root, home, files, commands=defined)
        self.benchmark_paths = self._copy_benchmarks()
        pool.callback(self.keep, ())

    def build(self, commit: str) -> None:
        """Build a commit, or raise BaseUnusable. Build both ends before using either."""
        if commit not in self._checkouts and commit not in self._broken:
            try:
                self._check_out(commit)
            except (BaseUnusable, UsageError) as error:
                self._broken[commit] = BaseUnusable(str(error))
        if commit in self._broken:
            raise self._broken[commit]

    def checkout(self, commit: str) -> Checkout:
        """Return a commit's checkout, ready for workers. This may raise BaseUnusable."""
        self.build(commit)
        pool, checkout = self.pool, self._checkouts[commit]
        if checkout not in self._ready:
            if not self._ready:
                pool.preload(modules_to_preload(self._benchmarks, self._files))
            if not (pool.settings.setup or checkout.python):
                # This hands generated version files over, and refuses to go without a built file.
                provenance = Provenance(pool, pool.working_tree, checkout, [])
                provenance.audit(pool.working_tree, self._working_modules)
                if provenance.lacking_on_base():  # The library may build them as it is imported.
                    take_inventory(pool, checkout, self._files, commands=self._commands)
                provenance.require_built_files()
            self._ready.add(checkout)
        return checkout

    def keep(self, commits: Collection[str]) -> None:
        """Remove the checkouts of all other commits, since each can hold a whole environment."""
        with contextlib.ExitStack() as closing:
            for commit in self._checkouts.keys() - commits:
                del self._checkouts[commit]
                closing.push(self._cleanups.pop(commit))

    def audit(self, good: Checkout, bad: Checkout, changed: Sequence[str]) -> Audit:
        """Make an audit that neither end imports the other's code, or the working tree's."""
        changed = [*changed, *_changed_in_submodules(good, bad, changed)]
        others = {good: [bad], bad: [good]}
        proofs = {
            checkout: [
                Provenance(self.pool, other, checkout, changed)
                for other in others[checkout] + [self.pool.working_tree] * (not checkout.python)
            ]
            for checkout in others
        }

        def audit(checkout: Checkout, modules: Modules) -> None:
            for proof in proofs[checkout]:
                proof.audit(checkout, modules)
            if checkout is bad:  # Only the two sides together show that they share a binary.
                proofs[good][0].binaries.audit(bad, modules)

        return audit

    def took_over_the_environment(self) -> bool:
        """Tell whether `setup` has installed a checkout into the interpreter that all share."""
        checkouts = self._checkouts.values()
        if not self._has_cache or all(checkout.python for checkout in checkouts):
            return False
        folders = self.pool.local_installs(self.pool.working_tree)
        return any(source_within(folder, one.root) for folder in folders for one in checkouts)

    def _copy_benchmarks(self) -> list[str]:
        """Copy the working tree's benchmark code once, so that the user can go on editing it."""
        root = self.pool.project.root
        known = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        scripts = self._code.scripts.all
        held = (path for path in known.split("\0") if self._code.holds(path) or path in scripts)
        # A link may lead to the code that is to be judged, so each commit keeps its own.
        plain = (
            path for path in held if (root / path).is_file() and not (root / path).is_symlink()
        )
        paths = sorted({*self._files, *plain})
        for path in paths:
            (self._benchmarks / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / path, self._benchmarks / path)
        return paths

    def _check_out(self, commit: str) -> None:
        settings = self._settings_at(commit)
        if settings.setup:
            self._wait_for_cache()
        with contextlib.ExitStack() as cleanup:
            checkout = cleanup.enter_context(self.pool.check_out(commit, settings, name=None))
            differing = [
                path
                for path in self.benchmark_paths
                if not same_content(self._benchmarks / path, checkout.root / path)
                and not (path in self._code.judged_files and (checkout.root / path).exists())
            ]
            differing += self._since_deleted(checkout)
            # No commit falls back to its own benchmark, whose work may differ.
            checkout.set_overlay(self._benchmarks, differing, permanent=True)
            self._checkouts[commit], self._cleanups[commit] = checkout, cleanup.pop_all()

    def _since_deleted(self, checkout: Checkout) -> list[str]:
        """List a commit's benchmark files that the working tree has deleted or renamed."""
        root, copied = self.pool.project.root, set(self.benchmark_paths)
        return [
            path
            for path in filter(self._code.holds, Repository(checkout.root).tracked())
            if not (path in copied or (root / path).is_file() or (root / path).is_symlink())
        ]

    def _wait_for_cache(self) -> None:
        """Wait for other searches. Each locks several cached builds, so two could deadlock."""
        if self._has_cache:
            return
        folder = os.open(self.pool.project.home, os.O_RDONLY)
        self.pool.callback(os.close, folder)
        with contextlib.suppress(OSError):  # NFS cannot lock a folder.
            wait_for_lock(folder, self.pool.progress, "another bisect of this project")
        self._has_cache = True

    @functools.cached_property
    def _working_modules(self) -> Modules:
        working_tree = self.pool.working_tree
        listed = take_inventory(self.pool, working_tree, self._files, commands=self._commands)
        modules = listed.modules
        return {
            name: file for name, file in modules.items() if source_within(file, working_tree.root)
        }


def _changed_in_submodules(good: Checkout, bad: Checkout, changed: Sequence[str]) -> list[str]:
    return [
        f"{folder}/{path}"
        for folder in changed
        if all((side.root / folder / ".git").exists() for side in (good, bad))
        and (pinned := Repository(good.root / folder).resolve("HEAD"))
        for path in Repository(bad.root / folder).changed_since(pinned)
    ]
