"""The commands that install a project and what its benchmarks need."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ci_bench.config.project import SHARED_FILE, parse_toml
from ci_bench.setup.init.building import PIP, UV_PIP, Build, BuildSystem
from ci_bench.setup.init.requirements import (
    EXTRAS,
    RequirementSource,
    choose_lists,
    declared_lists,
    for_pip,
    toml_table,
)
from ci_bench.setup.init.sources import ProjectFiles

Installer = Literal["pip", "uv", "poetry", "conda"]

_KINDS: dict[Installer, set[RequirementSource]] = {
    "pip": {"main", "extra", "group", "file"},
    "uv": {"main", "extra", "group"},
    "poetry": {"main", "extra", "group"},
    "conda": {"main", "extra", "conda"},
}


class Installation:
    def __init__(self, sources: ProjectFiles, root: Path) -> None:
        self._sources, self._root = sources, root
        file = sources.home / SHARED_FILE
        self._pyproject = (
            parse_toml(SHARED_FILE, file.read_bytes() if file.is_file() else None) or {}
        )
        self._build_system = BuildSystem(sources, self._pyproject)
        self._lists = declared_lists(sources, self._pyproject)
        self._is_package = bool(
            sources.text("setup.py") or self._pyproject.keys() & {"project", "build-system"}
        )
        self.tool = self._find_tool()

    def declared(self, *, always_installed: bool) -> set[str]:
        lists = [listed for listed in self._lists if not always_installed or listed.is_basic]
        return {package for listed in lists for package in listed.packages}

    def build(self) -> Build | None:
        # uv would otherwise look for an environment in the folder, which base's lacks.
        pip = [*UV_PIP, "--python", "python3"] if self.tool == "uv" else PIP
        return self._build_system.build(pip)

    def commands(self, needs: Sequence[str]) -> list[str]:
        """Return the commands that install the project and `needs` in the active environment."""
        kinds = _KINDS[self.tool] - (
            set() if self._is_package or self.tool == "poetry" else {"extra"}
        )
        if self.tool in ("pip", "conda"):
            needs = [name for name in needs if name not in self._build_system.frameworks]
        chosen, unmet = choose_lists(
            [listed for listed in self._lists if listed.kind in kinds], needs
        )
        named = for_pip(name for name in needs if name in (*unmet, *EXTRAS))

        def names(kind: RequirementSource) -> list[str]:
            return list(dict.fromkeys(listed.name for listed in chosen if listed.kind == kind))

        def flags(flag: str, kind: RequirementSource) -> list[str]:
            return [word for name in names(kind) for word in (flag, name)]

        pip = PIP
        if self.tool == "uv":
            # `setup` builds a project with extensions, so that would only be a second build.
            sync = ["uv", "sync", "--frozen", *(["--no-install-project"] if self.build() else [])]
            own = [[*sync, *flags("--extra", "extra"), *flags("--group", "group")]]
            pip = UV_PIP
        elif self.tool == "poetry":
            own = [["poetry", "install", *flags("--extras", "extra"), *flags("--with", "group")]]
        else:
            own = self._with_pip(
                pip, names("extra"), flags("-r", "file"), flags("--group", "group")
            )
        return [shlex.join(words) for words in (*own, *([[*pip, *named]] if named else []))]

    def _with_pip(
        self, pip: list[str], extras: list[str], files: list[str], groups: list[str]
    ) -> list[list[str]]:
        commands = [[*pip, "pip>=25.1"]] if groups else []  # 25.1 added --group.
        commands += [[*pip, *files, *groups]] if files or groups else []
        if not self._is_package:
            return commands
        system, build = self._build_system, self.build()
        # An editable install of meson's would rebuild on import, with tools that are gone by then.
        editable = [] if build and build.folder else ["-e"]
        project = [*editable, f".[{','.join(extras)}]" if extras else "."]
        if not system.frameworks:
            return [*commands, [*pip, *project]]
        tools = system.requirements + for_pip(sorted(system.frameworks))
        return [
            *commands,
            [*pip, *dict.fromkeys(tools)],
            *system.asking_the_backend(pip),
            [*pip, "--no-build-isolation", *project],
        ]

    def _find_tool(self) -> Installer:
        home = self._sources.home
        # The members of a workspace share the lock at its top.
        upwards = [path for path in (home, *home.parents) if path.is_relative_to(self._root)]
        if "project" in self._pyproject and any((path / "uv.lock").is_file() for path in upwards):
            return "uv"
        if (home / "poetry.lock").is_file() or toml_table(
            self._pyproject, "tool", "poetry", "dependencies"
        ):
            return "poetry"
        basic = [listed for listed in self._lists if listed.is_basic and listed.packages]
        # A conda file is often only an alternative, so it counts only if pip has nothing to read.
        return "conda" if {listed.kind for listed in basic} == {"conda"} else "pip"
