"""All that `init` learns of a project before it writes anything."""

from dataclasses import dataclass
from pathlib import Path

from ci_bench.config.project import OWN_FILE, SHARED_FILE, Project
from ci_bench.config.settings import Settings
from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.git.repository import Repository
from ci_bench.measure.listing import FRAMEWORKS
from ci_bench.setup.init.benchmarks import Benchmarks, find_benchmarks
from ci_bench.setup.init.default_branch import DefaultBranch, find_default_branch
from ci_bench.setup.init.installation import Installation
from ci_bench.setup.init.sources import Sources, text_of

_MARKS_OF_A_PROJECT = (OWN_FILE, SHARED_FILE, "setup.py")


@dataclass(frozen=True)
class Findings:
    repository: Repository
    sources: Sources
    settings: Settings | None
    """Those that the project already has."""
    branch: DefaultBranch
    benchmarks: Benchmarks
    installation: Installation
    frameworks: list[str]

    @property
    def home(self) -> Path:
        return self.sources.home

    @property
    def measured_frameworks(self) -> set[str]:
        """As `@benchmark` names them."""
        if self.benchmarks.pytest:
            return {*self.frameworks, "python"}
        return self.benchmarks.frameworks or set(self.frameworks) or {"python"}

    @property
    def has_submodules(self) -> bool:
        return (self.repository.root / ".gitmodules").is_file()

    @property
    def settings_file(self) -> Path:
        own = self.home / OWN_FILE
        return own if self.settings is None or own.exists() else self.home / SHARED_FILE


def look_around(folder: Path, default_branch: str | None) -> Findings:
    repository = Repository.find(folder)
    if repository is None:
        raise InfrastructureError(
            f"{folder} is not in a git repository, and ci-bench compares commits: "
            "run `git init` and commit first"
        )
    home = _nearest_project(folder.resolve(), repository.root)
    if not str(home.relative_to(repository.root)).isprintable():
        raise UsageError(f"a workflow cannot name the folder {str(home)!r}")
    project, sources = Project.find(home), Sources(home)
    has_settings = (home / OWN_FILE).exists() or (
        project.home == home
        and (project.settings.model_fields_set or "tool.ci-bench" in text_of(home / SHARED_FILE))
    )
    benchmarks, installation = find_benchmarks(sources), Installation(sources, repository.root)
    return Findings(
        repository,
        sources,
        project.settings if has_settings else None,
        find_default_branch(repository, default_branch),
        benchmarks,
        installation,
        _frameworks(sources, benchmarks, installation),
    )


def _nearest_project(folder: Path, root: Path) -> Path:
    upwards = (one for one in (folder, *folder.parents) if one.is_relative_to(root))
    marked = (one for one in upwards if any((one / name).is_file() for name in _MARKS_OF_A_PROJECT))
    return next(marked, root)


def _frameworks(sources: Sources, benchmarks: Benchmarks, installation: Installation) -> list[str]:
    """An MLX library often has torch only for its tests, so those count only as a last resort."""
    used = benchmarks.frameworks | sources.frameworks(library_only=True)
    used |= installation.declared(always_installed=True)
    if not used.intersection(FRAMEWORKS):
        used = sources.frameworks(library_only=False) | installation.declared(
            always_installed=False
        )
    return [name for name in FRAMEWORKS if name in used]
