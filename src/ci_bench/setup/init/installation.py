"""How a project installs and builds, as shell commands."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ci_bench.config.project import SHARED_FILE, parse_toml
from ci_bench.setup.init.requirements import (
    Kind,
    build_requirements,
    choose_lists,
    declared_lists,
    table,
)
from ci_bench.setup.init.sources import Sources, frameworks_imported

Tool = Literal["pip", "uv", "poetry", "conda"]

_VENV, _TOOLS = "$RUNNER_TEMP/venv", "$RUNNER_TEMP/tools"
_BUILD_FOLDER = "build/ci-bench"
_COMPILING_BACKENDS = ("maturin", "mesonpy", "scikit_build_core", "py_build_cmake")
_KINDS: dict[Tool, set[Kind]] = {
    "pip": {"main", "extra", "group", "file"},
    "uv": {"main", "extra", "group"},
    "poetry": {"main", "extra", "group"},
    "conda": {"main", "extra", "conda"},
}


@dataclass(frozen=True)
class Build:
    """How each side gets its own compiled extensions, while both share an interpreter."""

    command: str
    folder: str | None = None
    """Where the package then is, if not among its sources."""


def for_pip(packages: Iterable[str]) -> list[str]:
    """On Linux, mlx alone brings no device. On a Mac the extra adds nothing."""
    return ["mlx[cpu]" if one == "mlx" else one for one in packages]


class Installation:
    def __init__(self, sources: Sources, root: Path) -> None:
        self._sources, self._root = sources, root
        file = sources.home / SHARED_FILE
        self._pyproject = (
            parse_toml(SHARED_FILE, file.read_bytes() if file.is_file() else None) or {}
        )
        self._setup_py = sources.text("setup.py")
        self._builds_with = frameworks_imported(self._setup_py)
        self._lists = declared_lists(sources, self._pyproject)
        self._is_package = bool(
            self._setup_py or self._pyproject.keys() & {"project", "build-system"}
        )
        self.tool = self._find_tool()

    def declared(self, *, always_installed: bool) -> set[str]:
        lists = [one for one in self._lists if not always_installed or one.is_basic]
        return {package for one in lists for package in one.packages}

    def build(self) -> Build | None:
        if re.search(r"\b(ext_modules|rust_extensions|cffi_modules)\b", self._setup_py):
            return Build("python3 setup.py build_ext --inplace")
        backend = str(table(self._pyproject, "build-system").get("build-backend"))
        if not (
            backend.startswith(_COMPILING_BACKENDS)
            or "skbuild" in self._setup_py
            or "ext-modules" in table(self._pyproject, "tool", "setuptools")
            or table(self._pyproject, "tool", "setuptools-rust")
            or table(self._pyproject, "tool", "poetry", "build").get("script")
        ):
            return None
        pip = "uv pip install --python python3" if self.tool == "uv" else "python3 -m pip install"
        again = "--reinstall" if self.tool == "uv" else "--upgrade"
        return Build(f"{pip} --quiet --no-deps {again} --target {_BUILD_FOLDER} .", _BUILD_FOLDER)

    def commands(self, needs: Sequence[str]) -> list[str]:
        """They install the project and `needs` in the environment that is active."""
        kinds = _KINDS[self.tool] - (
            set() if self._is_package or self.tool == "poetry" else {"extra"}
        )
        if self.tool in ("pip", "conda"):
            needs = [one for one in needs if one not in self._builds_with]
        chosen, unmet = choose_lists([one for one in self._lists if one.kind in kinds], needs)
        named = for_pip(one for one in needs if one in (*unmet, "mlx"))

        def names(kind: Kind) -> list[str]:
            return list(dict.fromkeys(one.name for one in chosen if one.kind == kind))

        def flags(flag: str, kind: Kind) -> list[str]:
            return [word for name in names(kind) for word in (flag, name)]

        pip = ["python3", "-m", "pip", "install"]
        if self.tool == "uv":
            own = [
                ["uv", "sync", "--frozen", *flags("--extra", "extra"), *flags("--group", "group")]
            ]
            pip = ["uv", "pip", "install"]
        elif self.tool == "poetry":
            own = [["poetry", "install", *flags("--extras", "extra"), *flags("--with", "group")]]
        else:
            own = self._with_pip(
                pip, names("extra"), flags("-r", "file"), flags("--group", "group")
            )
        return [shlex.join(words) for words in (*own, *([[*pip, *named]] if named else []))]

    def job_script(self, needs: Sequence[str]) -> list[str]:
        """For a workflow's step: a fresh environment, which later steps find on PATH."""
        commands = self.commands(needs)
        if self.tool == "conda":
            file = next(one.name for one in self._lists if one.kind == "conda")
            conda = '"${CONDA:+$CONDA/bin/}conda"'  # Hosted runners say where theirs is.
            create = [
                f'{conda} env create --quiet --prefix "{_VENV}" --file {file}',
                f'export PATH="{_VENV}/bin:$PATH"',
            ]
        elif self.tool == "uv":
            create = [f'export UV_PROJECT_ENVIRONMENT="{_VENV}" VIRTUAL_ENV="{_VENV}"']
        elif commands:
            create = [
                f'python3 -m venv "{_VENV}"',
                f'export VIRTUAL_ENV="{_VENV}" PATH="{_VENV}/bin:$PATH"',
            ]
        else:
            return []
        tools = [
            f'python3 -m venv "{_TOOLS}"',
            f'"{_TOOLS}/bin/pip" install {self.tool}',
            f'export PATH="{_TOOLS}/bin:$PATH"',
            f'echo "{_TOOLS}/bin" >> "$GITHUB_PATH"',
        ]
        first = tools if self.tool in ("uv", "poetry") else []
        return [*first, *create, *commands, f'echo "{_VENV}/bin" >> "$GITHUB_PATH"']

    def _with_pip(
        self, pip: list[str], extras: list[str], files: list[str], groups: list[str]
    ) -> list[list[str]]:
        commands = [[*pip, "pip>=25.1"]] if groups else []  # The first that knows --group.
        commands += [[*pip, *files, *groups]] if files or groups else []
        if not self._is_package:
            return commands
        project = ["-e", f".[{','.join(extras)}]" if extras else "."]
        if not self._builds_with:
            return [*commands, [*pip, *project]]
        # An extension must be built against the very framework that loads it.
        tools = build_requirements(self._pyproject) + for_pip(sorted(self._builds_with))
        return [*commands, [*pip, *dict.fromkeys(tools)], [*pip, "--no-build-isolation", *project]]

    def _find_tool(self) -> Tool:
        home = self._sources.home
        # The members of a workspace share the lock at its top.
        upwards = [one for one in (home, *home.parents) if one.is_relative_to(self._root)]
        if "project" in self._pyproject and any((one / "uv.lock").is_file() for one in upwards):
            return "uv"
        if (home / "poetry.lock").is_file() or table(
            self._pyproject, "tool", "poetry", "dependencies"
        ):
            return "poetry"
        basic = [one for one in self._lists if one.is_basic and one.packages]
        # Beside what pip can read, a conda file is often just another way in.
        return "conda" if {one.kind for one in basic} == {"conda"} else "pip"
