"""Decides which files `init` gives a project: settings, starter benchmarks and workflows."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ci_bench.config.settings import (
    LONGEST_COMMAND_NAME,
    STANDARD_MACHINES,
    Fleet,
    Machine,
    Settings,
)
from ci_bench.errors import UsageError
from ci_bench.git.command import git
from ci_bench.setup.init.action_reference import ActionReference
from ci_bench.setup.init.findings import InstalledPython, ProjectFacts, best_python, examine_python
from ci_bench.setup.init.job_setup import job_setup
from ci_bench.setup.init.rendering import render
from ci_bench.setup.init.sources import environments_in
from ci_bench.setup.init.workflows import Workflows, place_workflows
from ci_bench.worker.backends import BACKENDS, CPU_BACKENDS, NO_FRAMEWORK
from ci_bench.worker.frameworks.registry import ARRAY_FRAMEWORKS, PYTHON
from ci_bench.worker.kinds.command.name import command_file


def fleet_of(kinds: Sequence[str], frameworks: Collection[str]) -> Fleet:
    fleet: Fleet = {}
    for kind in (word.strip() for listed in kinds for word in listed.split(",")):
        if kind not in STANDARD_MACHINES:
            raise UsageError(
                f"--fleet cannot hold {kind!r}: choose from {', '.join(STANDARD_MACHINES)}"
            )
        if not (machine := _of_kind(kind, frameworks)):
            titles = " or ".join(used.title for used in ARRAY_FRAMEWORKS if used.name in frameworks)
            others = [other for other in reversed(STANDARD_MACHINES) if _of_kind(other, frameworks)]
            raise UsageError(
                f"--fleet {kind} has no backend for {titles}: choose {' or '.join(others)}"
            )
        fleet |= machine
    return fleet


def spare_machines(fleet: Fleet, frameworks: Collection[str]) -> Fleet:
    """Return the machines that the fleet lacks, which the settings offer in comments."""
    offered = (item for kind in STANDARD_MACHINES for item in _of_kind(kind, frameworks).items())
    return {name: machine for name, machine in offered if name not in fleet}


def _of_kind(kind: str, frameworks: Collection[str]) -> Fleet:
    """Return a standard machine with only the backends that these frameworks use, if it has any."""
    name, machine = STANDARD_MACHINES[kind]
    libraries = [library.name for library in ARRAY_FRAMEWORKS if library.name in frameworks]
    backends = [
        backend for library in libraries for backend in _backends_for(library, machine.backend)
    ]
    if libraries and not backends:
        return {}  # Its CPU alone would skip every test that uses the library.
    if PYTHON.name in frameworks:
        backends = _backends_for(PYTHON.name, CPU_BACKENDS) + backends
    if NO_FRAMEWORK in frameworks:
        backends += [name for name in machine.backend if BACKENDS[name].device.program_pattern]
    return {name: Machine(labels=machine.labels, backend=list(dict.fromkeys(backends)))}


def _backends_for(framework: str, backends: Sequence[str]) -> list[str]:
    return [backend for backend in backends if framework in BACKENDS[backend].frameworks]


# setuptools takes any other folder, such as `bench`, for a second package, and refuses to build.
_NOT_PACKAGES = ("benchmarks", "benchmark", "_benchmarks")
_MOST_COMMANDS_IN_USE, _MOST_COMMANDS = 5, 20
"""A check runs each command many times on each side, so the user must choose among more."""


@dataclass(frozen=True)
class ProposedCommand:
    name: str
    run: str
    backend: str
    to_do: str | None
    """With this, the command is only offered, in a comment."""


@dataclass(frozen=True)
class Proposal:
    found: ProjectFacts
    uses: ActionReference
    machines: Sequence[str]
    """The values of `--fleet`."""
    extras: Collection[str] = ()
    """The names of the flags that ask for more than the one workflow does by default."""

    @functools.cached_property
    def fleet(self) -> Fleet:
        """Return the machines that the flag or else the settings name, or GitHub's own."""
        existing = self.found.settings
        if existing and existing.github.names_its_fleet and not self.machines:
            return existing.github.fleet
        return fleet_of(self.machines or ["hosted"], self._users_of_backends)

    @property
    def _users_of_backends(self) -> set[str]:
        """Return the frameworks. A program that uses a GPU without one needs its backend too."""
        benchmarks = self.found.benchmarks
        on_gpu = not benchmarks.runnable and any(one.gpu for one in benchmarks.programs)
        return self.found.measured_frameworks | ({NO_FRAMEWORK} if on_gpu else set())

    @functools.cached_property
    def needs(self) -> list[str]:
        """List the packages without which no benchmark runs."""
        found = self.found
        if not found.benchmarks.pytest:
            return found.frameworks
        return [*found.frameworks, "pytest-benchmark", "pytest"]

    @functools.cached_property
    def python(self) -> InstalledPython:
        found, existing = self.found, self.found.settings
        modules = (found.measured_frameworks - {PYTHON.name}) | ({"pytest"} & set(self.needs))
        packages = found.installation.declared(always_installed=True)
        if existing and existing.python:
            try:
                return examine_python(existing.python, found.home, modules, packages)
            except UsageError:
                pass  # `setup` has yet to make it, or it is on another machine.
        return best_python(found.home, found.repository.root, modules, packages)

    @property
    def backends(self) -> set[str]:
        return {backend for machine in self.fleet.values() for backend in machine.backend}

    @functools.cached_property
    def commands(self) -> list[ProposedCommand]:
        """Propose one for each script and program. They are in use only if there is no suite."""
        benchmarks, commands = self.found.benchmarks, dict[str, ProposedCommand]()
        programs = sorted(benchmarks.programs, key=lambda one: one.to_do is not None)
        for number, program in enumerate(programs[:_MOST_COMMANDS]):
            is_spare = benchmarks.runnable or number >= _MOST_COMMANDS_IN_USE
            to_do = program.to_do or ("uncomment it" if is_spare else None)
            name, backend = program.name, program.backend(self.backends)
            if command_file(name) in commands:
                name = f"{name}-{number}"[-LONGEST_COMMAND_NAME:]
            commands[command_file(name)] = ProposedCommand(name, program.run, backend, to_do)
        return list(commands.values())

    @functools.cached_property
    def starters(self) -> dict[PurePosixPath, str]:
        """Return starter benchmarks by path, if the project has no benchmarks.

        Each framework gets its own file, so that a machine that lacks one can run the other.
        """
        found = self.found
        settings = found.settings or Settings()
        if found.benchmarks.runnable or found.benchmarks.programs or settings.command:
            return {}
        # Existing settings may name a file whose benchmarks show only when it is run.
        if any(path.endswith(".py") for path in settings.paths):
            return {}
        folder = PurePosixPath(next(iter(settings.paths), "benchmarks"))
        if found.benchmarks.has_asv_settings and not found.settings:
            # asv imports every file in its folder, in an environment that has no ci-bench.
            free = (name for name in _NOT_PACKAGES if not (found.home / name).exists())
            folder = PurePosixPath(next(free, _NOT_PACKAGES[-1]))
        if not (found.home / folder).resolve().is_relative_to(found.repository.root):
            raise UsageError(f"{folder}, the folder for benchmarks, lies outside the repository")
        package = next((path.name for path in found.sources.packages()), "your_package")
        starters = {}
        for name in (f"bench_{framework}.py" for framework in sorted(found.measured_frameworks)):
            path = folder / name
            while path in found.benchmarks.lookalikes:
                path = path.with_stem(f"{path.stem}_starter")
            starters[path] = render(name, package=package)
        return starters

    @functools.cached_property
    def selection(self) -> dict[str, list[str]]:
        """Return the settings `paths` and `exclude`."""
        return self.found.benchmarks.selecting(
            self.found.benchmarks.runnable or list(self.starters)
        )

    @functools.cached_property
    def wanted_settings(self) -> dict[str, str | list[str]]:
        """Return the settings that the project needs, except for the fleet."""
        found, build = self.found, self.found.installation.build()
        usual = Settings().import_paths
        folders = [build.folder] if build and build.folder else []
        folders += [*usual, *(str(package.parent) for package in found.sources.packages())]
        folders = list(dict.fromkeys(folders))
        settings = {
            **self.selection,
            "import-paths": None if folders == usual else folders,
            "python": self.python.setting,
            "setup": build.command if build else None,
        }
        return {name: value for name, value in settings.items() if value}

    @property
    def setup_makes_python(self) -> bool:
        """Return whether the project's own `setup` command creates its interpreter."""
        existing = self.found.settings
        has_own_setup = (
            existing and existing.setup and existing.setup != self.wanted_settings.get("setup")
        )
        return bool(existing and has_own_setup and "/" in (existing.python or ""))

    def files(self) -> dict[Path, str | None]:
        """Return each file's text. None marks a file of the project's that already does the job."""
        found = self.found
        spare = spare_machines(self.fleet, self._users_of_backends)
        settings = render(
            "ci-bench.toml",
            settings=self.wanted_settings,
            commented=True,
            commands=self.commands,
            fleet=self.fleet,
            spare=spare,
        )
        return {
            found.settings_file: None if found.settings else settings,
            **{found.home / path: text for path, text in self.starters.items()},
            **place_workflows(self.workflows, found.repository.root),
            **self._environment_gitignore(),
        }

    def _environment_gitignore(self) -> dict[Path, str]:
        """Return a .gitignore for an untracked environment in the repository.

        A check would take its packages for part of the change. Newer Pythons write this file too.
        """
        root, folder = self.found.repository.root, self.python.path.parents[1].resolve()
        if (
            root not in folder.parents
            or folder == self.found.home
            or folder not in environments_in(folder.parent)
        ):
            return {}
        interpreter = f":(literal){folder / 'bin' / self.python.path.name}"
        untracked = git(root, "ls-files", "--others", "--exclude-standard", "--", interpreter)
        return {folder / ".gitignore": "*\n"} if untracked else {}

    @functools.cached_property
    def workflows(self) -> Workflows:
        found = self.found
        github = (found.settings or Settings()).github
        named = (found.settings.python if found.settings else self.python.setting) or "python3"
        # A job has no use for an environment on the developer's machine.
        overrides = named != "python3" and not self.setup_makes_python
        setup = found.settings.setup if found.settings else self.wanted_settings.get("setup")
        return Workflows(
            uses=str(self.uses),
            branch=found.branch.name,
            settings=github.model_copy(update={"fleet": self.fleet}),
            extras=self.extras,
            setup=job_setup(found.installation, self.needs, self.fleet, found.home),
            python_version=self.python.version,
            args="--python python3" if overrides else "",
            folder=found.home.relative_to(found.repository.root).as_posix(),
            submodules=found.has_submodules,
            # A command of the user's may prepare the machine too, and so must run on each new one.
            keeps_builds=bool(setup and setup == self.wanted_settings.get("setup"))
            and not all(machine.is_self_hosted for machine in self.fleet.values()),
        )
