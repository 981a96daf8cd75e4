"""Exporting a commit, and building it with the `setup` command, unless a kept build will do."""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.errors import InfrastructureError
from ci_bench.git.export import export
from ci_bench.git.repository import Repository
from ci_bench.measure.build_cache import BuildCache, CacheEntry, cache_folder, drop_old_builds
from ci_bench.measure.build_record import SIDE_VARIABLE, BuildRecord, BuildWatch, files_of
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.distributions import Installs
from ci_bench.measure.environment import without_tokens
from ci_bench.measure.interpreter import default_python
from ci_bench.measure.lending import Loan, lendable
from ci_bench.measure.progress import Progress
from ci_bench.measure.toolchain import has_installed_project, toolchain_digest


class BaseUnusable(InfrastructureError):
    """A commit cannot be built or run here."""


def set_up_head(command: str, project: Project) -> None:
    if status := _run(command, project.home, "head", _heads_python(project)):
        raise InfrastructureError(f"the setup command failed on head with status {status}")


def set_up_base(command: str, project: Project, home: Path, python: str | None) -> int:
    """Run the command with the `python` that it makes in `home`, or else with head's."""
    own = [home / python] if python and "/" in python and python[0] not in "/~" else []
    return _run(command, home, "base", [*own, *_heads_python(project)])


@contextlib.contextmanager
def built_tree(
    project: Project,
    commit: str,
    name: str | None,
    settings: Settings,
    scratch: Path,
    progress: Progress,
    on_setup: Callable[[], None],
) -> Iterator[Path]:
    """Provide a commit's files: in `scratch`, or in the user's cache if they need a build.

    The folder above the tree belongs to it too, for what must not lie among its files.
    """
    progress.announce(f"checking out {f'{name}, ' if name else ''}{commit[:7]}")
    if not settings.setup:
        _export(project, commit, scratch / project.root.name)
        yield scratch / project.root.name
        return
    command, files = settings.setup, files_of(project.root, commit)

    def build(tree: Path) -> BuildRecord:
        home = _export(project, commit, tree)
        progress.announce(f"running the setup command on {name or commit[:7]}")
        progress.clear()
        on_setup()
        watch = BuildWatch(tree)
        if status := set_up_base(command, project, home, settings.python):
            _require_room(tree)
            where = f" on {name}" if name else ""
            raise BaseUnusable(f"the setup command failed{where} with status {status}")
        inputs, installs = watch.inputs(command), _installs(project)
        # Head's own `setup` must take base out of an environment that both sides share.
        may_lend = inputs and not any(
            has_installed_project(python, watch.started, installs)
            for python in _heads_python(project)
        )
        return BuildRecord(
            commit=commit,
            home=project.relative(project.home),
            files=files,
            toolchain=_toolchain(project, settings),
            inputs=inputs,
            lendable=lendable(tree, watch.products(), inputs) if inputs and may_lend else {},
        )

    with BuildCache(project, settings).claim(commit, progress) as entry:
        record = entry.record()
        fits = record and (record.commit == commit or record.stands_for(files))
        try:
            if not (record and fits and record.toolchain == _toolchain(project, settings)):
                entry.clear()
                record = build(entry.tree)
            elif record.commit != commit:
                progress.announce(f"keeping the build of {record.commit[:7]}, of the same inputs")
                entry.mark_unfinished()
                Checkout(entry.tree, scratch).restore()
                _export(project, commit, entry.tree)
                record = replace(record, commit=commit, files=files)
        except BaseException:
            entry.clear()
            raise
        entry.save(record)
        drop_old_builds()
        yield entry.tree


class BaseBuild:
    """What the cache has for base, and whether head can do with the same."""

    def __init__(self, project: Project, commit: str, settings: Settings) -> None:
        self._project, self._commit, self._settings = project, commit, settings
        kept = BuildCache(project, settings).standing_for(commit) if settings.setup else []
        self.is_cached = bool(kept)
        self.serves_both_sides = any(
            not self._obstacle(Loan(record, entry.tree, project.root))
            and record.toolchain == _toolchain(project, settings)
            for entry, record in kept[:1]
        )
        """Whether neither side will have to run the command."""

    def lend_to_head(self, tree: Path, progress: Progress) -> bool:
        """Copy the build in base's `tree` to the working tree, unless head needs its own."""
        record = self._entry(tree).record() if self._settings.setup else None
        if not (record and record.lendable):
            return False
        loan = Loan(record, tree, self._project.root)
        if obstacle := self._obstacle(loan):
            progress.announce(f"head needs its own build: {obstacle}")
            return False
        progress.announce("head shares base's build, which read nothing that the change touches")
        loan.carry_out()
        return True

    def note_toolchain(self, tree: Path) -> None:
        """Mark the build as good for as long as the toolchain stays as it is now."""
        if record := self._entry(tree).record():
            toolchain = _toolchain(self._project, self._settings)
            self._entry(tree).save(replace(record, toolchain=toolchain))

    def _entry(self, tree: Path) -> CacheEntry:
        return CacheEntry(tree.parents[1], self._project)

    def _obstacle(self, loan: Loan) -> str | None:
        head, base = self._project.settings, self._settings
        if (head.setup, head.python) != (base.setup, base.python):
            return "it has another setup or python"
        return loan.obstacle(Repository(self._project.root).changed_since(self._commit))


def _export(project: Project, commit: str, tree: Path) -> Path:
    """Give `tree` the commit's files, and return the project's folder there."""
    try:
        export(project.root, commit, tree)
    except InfrastructureError as error:
        _require_room(tree)
        raise BaseUnusable(str(error)) from error
    home = tree / project.relative(project.home)
    home.mkdir(parents=True, exist_ok=True)
    return home


def _installs(project: Project) -> Installs:
    return Installs([project.root, cache_folder()], Repository(project.root).tracked())


def _toolchain(project: Project, settings: Settings) -> str:
    pythons, command = _heads_python(project), settings.setup or ""
    return toolchain_digest(pythons, _search_path(pythons), command, _installs(project))


def _require_room(folder: Path) -> None:
    """Tell a full disk from a commit that cannot be built, which stored runs would stand in for."""
    if shutil.disk_usage(folder).free < 2**20:
        raise InfrastructureError(f"the disk that holds {folder} is full")


def _heads_python(project: Project) -> list[Path]:
    """Find head's interpreter. A path need not exist yet, since the command may make it."""
    name = project.settings.python or default_python()
    if "/" in name:
        return [project.home / Path(name).expanduser()]
    found = shutil.which(name)
    return [Path(found).absolute()] if found else []


def _search_path(pythons: Sequence[Path]) -> str:
    """Make a PATH on which `python3` and `pip` are those of the benchmarks."""
    folders = [one.parent for one in pythons]
    found = shutil.which("python3")
    if found and folders[-1:] == [Path(found).parent]:
        folders.pop()  # Moved to the front, /usr/bin would hide the user's own compilers.
    return os.pathsep.join([*map(str, folders), os.environ.get("PATH", os.defpath)])


def _run(command: str, folder: Path, side: str, pythons: Sequence[Path]) -> int:
    """Run a shell command with its output on stderr, and return its status."""
    variables = {SIDE_VARIABLE: side, "PWD": str(folder), "PATH": _search_path(pythons)}
    with (
        subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            env=without_tokens() | variables,
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,
        ) as process,
        _watcher_of(process.pid) as watcher,
    ):
        status = process.wait()
        watcher.communicate(b"finished\n")
    return status


def _watcher_of(group: int) -> "subprocess.Popen[bytes]":
    """Start a process that kills the group if the controller dies, and so closes its input."""
    return subprocess.Popen(
        f"read -r line || kill -s KILL -- -{group}",
        shell=True,
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
