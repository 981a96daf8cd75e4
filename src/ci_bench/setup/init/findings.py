"""Finds out what `init` must know of a project: its folder, default branch and interpreter."""

import json
import os
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from ci_bench.config.project import OWN_FILE, SHARED_FILE, Project
from ci_bench.config.settings import Settings
from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.git.command import GitError, git
from ci_bench.git.repository import Repository
from ci_bench.measure.environment import worker_environment
from ci_bench.measure.interpreter import START_TIMEOUT, locate_python
from ci_bench.setup.init.benchmarks import Benchmarks, find_benchmarks
from ci_bench.setup.init.installation import Installation
from ci_bench.setup.init.sources import ProjectFiles, environments_in, text_of
from ci_bench.worker.frameworks.registry import LIBRARIES, PYTHON

_USUAL_NAMES = ("main", "master", "trunk", "develop")


@dataclass(frozen=True)
class DefaultBranch:
    name: str
    ref: str
    """The name that `--base` accepts in this clone, such as origin/main."""


def find_default_branch(repository: Repository, given: str | None) -> DefaultBranch:
    """Find the branch that pull requests go to, as far as this clone knows it."""
    remotes = sorted(git(repository.root, "remote").splitlines(), key=lambda name: name != "origin")
    current = _symbolic_target(repository, "HEAD", "refs/heads/")
    announced = [
        _symbolic_target(repository, f"refs/remotes/{remote}/HEAD", f"refs/remotes/{remote}/")
        for remote in remotes
    ]
    names = [given] if given is not None else [*announced, *_USUAL_NAMES, current]
    for name in filter(None, names):
        places = {f"refs/heads/{name}": name}
        places |= {f"refs/remotes/{remote}/{name}": f"{remote}/{name}" for remote in remotes}
        known = [short for full, short in places.items() if _exists(repository, full)]
        if known or name == current:  # Before the first commit, the current branch has no ref.
            if not name.isprintable():
                raise UsageError(f"a workflow cannot name the branch {name!r}")
            return DefaultBranch(name, known[0] if known else name)
    if given is not None:
        raise UsageError(f"--default-branch {given}: no such branch, here or on a remote")
    raise UsageError("cannot tell which branch is the default: name it with --default-branch")


def _symbolic_target(repository: Repository, symbolic: str, prefix: str) -> str | None:
    try:
        return git(repository.root, "symbolic-ref", "--quiet", symbolic).removeprefix(prefix)
    except GitError:
        return None


def _exists(repository: Repository, ref: str) -> bool:
    try:
        return bool(git(repository.root, "show-ref", "--verify", ref))
    except GitError:
        return False


_PACKAGES_SCRIPT = """
import importlib.metadata, importlib.util, json, re, sys
modules, packages = json.loads(sys.argv[1])
names = (found.metadata["Name"] or "" for found in importlib.metadata.distributions())
installed = {re.sub("[._-]+", "-", name).lower() for name in names}
missing = [name for name in modules if importlib.util.find_spec(name) is None]
print(json.dumps(["%d.%d" % sys.version_info[:2], missing, len(set(packages) - installed)]))
"""


@dataclass(frozen=True)
class InstalledPython:
    setting: str | None
    """The value for the setting `python`. None means the interpreter that runs ci-bench."""
    path: Path
    version: str
    missing: list[str]
    """The modules that the benchmarks need and this interpreter lacks."""
    absent_packages: int
    """How many of the project's declared packages it lacks."""


def examine_python(
    setting: str | None, home: Path, modules: Collection[str], packages: Collection[str]
) -> InstalledPython:
    path = locate_python(setting, home)
    command = [str(path), "-c", _PACKAGES_SCRIPT, json.dumps([sorted(modules), sorted(packages)])]
    try:
        # In the project's folder, one of its files could shadow a module.
        with tempfile.TemporaryDirectory() as empty:
            answer = subprocess.run(
                command,
                cwd=empty,
                env=worker_environment(),
                input=b"",
                capture_output=True,
                timeout=START_TIMEOUT,
                check=True,
            )
        return InstalledPython(setting, path, *json.loads(answer.stdout.splitlines()[-1]))
    except (subprocess.SubprocessError, IndexError, ValueError) as error:
        raise UsageError(f"the interpreter {path} cannot list its packages") from error


def best_python(
    home: Path, root: Path, modules: Collection[str], packages: Collection[str]
) -> InstalledPython:
    """Choose the interpreter that lacks the least, of ours, the project's and the one on PATH."""
    best = examine_python(None, home, modules, packages)
    for setting in _candidates(home, root):
        if not (best.missing or best.absent_packages):
            break
        try:
            other = examine_python(setting, home, modules, packages)
        except UsageError:
            continue  # It is too old, or an upgrade of Python broke its environment.
        best = min(best, other, key=lambda python: (len(python.missing), python.absent_packages))
    return best


def _candidates(home: Path, root: Path) -> Iterator[str]:
    for folder in dict.fromkeys([home, root]):
        for environment in environments_in(folder):
            if environment.name.isprintable():
                yield os.path.relpath(environment / "bin/python", home)
    yield "python3"


_MARKS_OF_A_PROJECT = (OWN_FILE, SHARED_FILE, "setup.py")


@dataclass(frozen=True)
class ProjectFacts:
    repository: Repository
    sources: ProjectFiles
    settings: Settings | None
    """The settings that the project already has, if any."""
    branch: DefaultBranch
    benchmarks: Benchmarks
    installation: Installation
    frameworks: list[str]

    @property
    def home(self) -> Path:
        return self.sources.home

    @property
    def measured_frameworks(self) -> set[str]:
        """Return the frameworks that the benchmarks use, as `@benchmark` names them."""
        has_commands = self.benchmarks.programs and not self.benchmarks.runnable
        if self.benchmarks.choose_their_devices or has_commands:
            return {*self.frameworks, PYTHON.name}
        return self.benchmarks.frameworks or set(self.frameworks) or {PYTHON.name}

    @property
    def has_submodules(self) -> bool:
        return (self.repository.root / ".gitmodules").is_file()

    @property
    def settings_file(self) -> Path:
        own = self.home / OWN_FILE
        return own if self.settings is None or own.exists() else self.home / SHARED_FILE


def inspect_project(folder: Path, default_branch: str | None) -> ProjectFacts:
    repository = Repository.find(folder)
    if repository is None:
        raise InfrastructureError(
            f"{folder} is not in a git repository, and ci-bench compares commits: "
            "run `git init` and commit first"
        )
    home = _nearest_project(folder.resolve(), repository.root)
    if not str(home.relative_to(repository.root)).isprintable():
        raise UsageError(f"a workflow cannot name the folder {str(home)!r}")
    project, sources = Project.find(home), ProjectFiles(home)
    has_settings = (home / OWN_FILE).exists() or (
        project.home == home
        and (project.settings.model_fields_set or "tool.ci-bench" in text_of(home / SHARED_FILE))
    )
    benchmarks, installation = find_benchmarks(sources), Installation(sources, repository.root)
    return ProjectFacts(
        repository,
        sources,
        project.settings if has_settings else None,
        find_default_branch(repository, default_branch),
        benchmarks,
        installation,
        _frameworks(sources, benchmarks, installation),
    )


def _nearest_project(folder: Path, root: Path) -> Path:
    upwards = (path for path in (folder, *folder.parents) if path.is_relative_to(root))
    marked = (
        path for path in upwards if any((path / name).is_file() for name in _MARKS_OF_A_PROJECT)
    )
    return next(marked, root)


def _frameworks(
    sources: ProjectFiles, benchmarks: Benchmarks, installation: Installation
) -> list[str]:
    """List the frameworks that the project uses.

    Tests and optional dependencies count only if nothing else names a framework, since an MLX
    library often uses torch only in its tests.
    """
    used = benchmarks.frameworks | sources.frameworks(library_only=True)
    used |= installation.declared(always_installed=True)
    if not used.intersection(LIBRARIES):
        used = sources.frameworks(library_only=False) | installation.declared(
            always_installed=False
        )
    return [name for name in LIBRARIES if name in used]
