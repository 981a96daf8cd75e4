"""Exporting a commit, and building it with the `setup` command. Builds are kept in a cache."""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.errors import InfrastructureError
from ci_bench.git.export import export
from ci_bench.git.repository import Repository
from ci_bench.measure.distributions import Installs
from ci_bench.measure.environment import without_tokens
from ci_bench.measure.interpreter import default_python
from ci_bench.measure.locks import try_to_lock, wait_for_lock
from ci_bench.measure.progress import Progress
from ci_bench.measure.toolchain import toolchain_digest

KEPT_BUILDS = 3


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

    def build(tree: Path) -> None:
        home = tree / project.relative(project.home)
        try:
            export(project.root, commit, tree)
        except InfrastructureError as error:
            _require_room(tree)
            raise BaseUnusable(str(error)) from error
        home.mkdir(parents=True, exist_ok=True)
        if settings.setup:
            progress.announce(f"running the setup command on {name or commit[:7]}")
            progress.clear()
            on_setup()
            if status := set_up_base(settings.setup, project, home, settings.python):
                _require_room(tree)
                where = f" on {name}" if name else ""
                raise BaseUnusable(f"the setup command failed{where} with status {status}")

    progress.announce(f"checking out {f'{name}, ' if name else ''}{commit[:7]}")
    if settings.setup is None:
        build(scratch / project.root.name)
        yield scratch / project.root.name
        return
    entry = _cache_entry(project, commit, settings)
    tree, built = entry / "tree" / project.root.name, entry / "built"
    entry.parent.mkdir(parents=True, exist_ok=True)
    with _lock_file(entry) as lock:
        wait_for_lock(lock.fileno(), progress, "another check, which is using base's cached build")
        if not built.exists() or built.read_text() != _toolchain(project, settings):
            built.unlink(missing_ok=True)
            shutil.rmtree(entry, ignore_errors=True)
            try:
                build(tree)
            except BaseException:
                shutil.rmtree(entry, ignore_errors=True)
                raise
            note_toolchain(project, commit, settings)
        built.touch()
        _drop_old_builds(entry.parent)
        yield tree


def has_cached_build(project: Project, commit: str, settings: Settings) -> bool:
    return bool(settings.setup) and (_cache_entry(project, commit, settings) / "built").exists()


def note_toolchain(project: Project, commit: str, settings: Settings) -> None:
    """Mark a commit's cached build as good for as long as the toolchain stays as it is now."""
    (_cache_entry(project, commit, settings) / "built").write_text(_toolchain(project, settings))


def _cache_entry(project: Project, commit: str, settings: Settings) -> Path:
    recipe = (project.home, commit, settings.setup, project.settings.python, default_python())
    return _cache_folder() / hashlib.sha256(repr(recipe).encode()).hexdigest()[:20]


def _cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return (caches / "ci-bench" / "bases").resolve()


def _toolchain(project: Project, settings: Settings) -> str:
    pythons = _heads_python(project)
    installs = Installs([project.root, _cache_folder()], Repository(project.root).tracked())
    return toolchain_digest(pythons, _search_path(pythons), settings.setup or "", installs)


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
    variables = {"CI_BENCH_SIDE": side, "PWD": str(folder), "PATH": _search_path(pythons)}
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


def _lock_file(entry: Path) -> TextIO:
    return entry.with_suffix(".lock").open("w")


def _drop_old_builds(cache: Path) -> None:
    newest_first = sorted(cache.glob("*/built"), key=lambda one: -one.stat().st_mtime)
    for built in newest_first[KEPT_BUILDS:]:
        with _lock_file(built.parent) as lock:
            if try_to_lock(lock.fileno()):
                built.unlink(missing_ok=True)
                shutil.rmtree(built.parent, ignore_errors=True)
