"""Base's checkout: temporary, or built once and kept in the user's cache."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from ci_bench.config.project import Project
from ci_bench.errors import InfrastructureError
from ci_bench.git.export import export
from ci_bench.measure.checkouts.build import set_up_base
from ci_bench.measure.file_lock import try_to_lock, wait_for_lock
from ci_bench.measure.processes.interpreter import default_python
from ci_bench.measure.progress import Progress

KEPT_BUILDS = 3


class BaseUnusable(InfrastructureError):
    """Base cannot be built or run here."""


@contextlib.contextmanager
def base_checkout(
    project: Project,
    commit: str,
    setup: str | None,
    python: str | None,
    scratch: Path,
    progress: Progress,
) -> Iterator[Path]:
    """Its parent folder is base's own too, for what must not lie among its files."""
    progress.announce(f"checking out base, {commit[:7]}")
    if setup is None:
        tree = scratch / "base" / project.root.name
        _build(project, commit, None, None, tree, progress)
        yield tree
        return
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ci-bench" / "bases"
    recipe = (project.home, commit, setup, project.settings.python, default_python())
    entry = cache.resolve() / hashlib.sha256(repr(recipe).encode()).hexdigest()[:20]
    tree, built = entry / "tree" / project.root.name, entry / "built"
    cache.mkdir(parents=True, exist_ok=True)
    with _lock_file(entry) as lock:
        wait_for_lock(lock.fileno(), progress, "another check, which is using base's cached build")
        if not built.exists():
            shutil.rmtree(entry, ignore_errors=True)
            try:
                _build(project, commit, setup, python, tree, progress)
            except BaseException:
                shutil.rmtree(entry, ignore_errors=True)
                raise
        built.touch()
        _drop_old_builds(entry.parent)
        yield tree


def _build(
    project: Project,
    commit: str,
    setup: str | None,
    python: str | None,
    tree: Path,
    progress: Progress,
) -> None:
    home = tree / project.relative(project.home)
    try:
        export(project.root, commit, tree)
        home.mkdir(parents=True, exist_ok=True)
        if setup:
            progress.announce("running the setup command on base")
            progress.clear()
            set_up_base(setup, project, home, python)
    except InfrastructureError as error:
        raise BaseUnusable(str(error)) from error


def _lock_file(entry: Path) -> TextIO:
    return entry.with_suffix(".lock").open("w")


def _drop_old_builds(cache: Path) -> None:
    newest_first = sorted(cache.glob("*/built"), key=lambda one: -one.stat().st_mtime)
    for built in newest_first[KEPT_BUILDS:]:
        with _lock_file(built.parent) as lock:
            if try_to_lock(lock.fileno()):
                built.unlink(missing_ok=True)
                shutil.rmtree(built.parent, ignore_errors=True)
