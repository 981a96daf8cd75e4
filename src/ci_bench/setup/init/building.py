"""The `setup` command that builds a project's extensions, on each side and in any environment."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ci_bench.config.project import SHARED_FILE
from ci_bench.setup.init.requirements import package_of, toml_table
from ci_bench.setup.init.sources import ProjectFiles, frameworks_imported
from ci_bench.worker.frameworks.registry import LIBRARIES

PIP = ["python3", "-m", "pip", "install"]
UV_PIP = ["uv", "pip", "install"]
BUILD_FOLDER = "build/ci-bench"

_SETUPTOOLS = "setuptools.build_meta"
_COMPILING_BACKENDS = ("maturin", "mesonpy", "scikit_build_core", "py_build_cmake")
# No installer offers this by itself. Its arguments are the backend and the command that installs.
_ASK_THE_BACKEND = (
    "import pkgutil, subprocess, sys; _, backend, *install = sys.argv; "
    "needs = pkgutil.resolve_name(backend).get_requires_for_build_wheel(); "
    "needs and subprocess.check_call(install + needs)"
)


@dataclass(frozen=True)
class Build:
    """How each side gets its own compiled extensions, while both share an interpreter."""

    command: str
    folder: str | None = None
    """The folder that holds the built package, unless it is built among its sources."""


class BuildSystem:
    """What a project's files say about building it."""

    def __init__(self, sources: ProjectFiles, pyproject: dict[str, Any]) -> None:
        self._sources, self._setup_py = sources, sources.text("setup.py")
        self._texts = "\n".join(map(sources.text, (SHARED_FILE, "setup.py", "setup.cfg")))
        self._tools, table = toml_table(pyproject, "tool"), toml_table(pyproject, "build-system")
        self._is_declared = bool(table)
        self._backend = str(table.get("build-backend", _SETUPTOOLS))
        self._backend_path = _texts_in(table.get("backend-path"))
        self.requirements = _texts_in(table.get("requires", ["setuptools", "wheel"]))
        required = set(map(package_of, self.requirements)).intersection(LIBRARIES)
        self.frameworks = frameworks_imported(self._setup_py) | required
        """An extension must be built against the very framework that loads it, so not isolated."""

    def build(self, pip: Sequence[str]) -> Build | None:
        """Return None for a project that compiles nothing."""
        needs_folder = self._needs_folder()
        has_script = not needs_folder and bool(
            re.search(r"\b(ext_modules|rust_extensions|cffi_modules)\b", self._setup_py)
        )
        if not (needs_folder or has_script or self._lists_extensions()):
            return None
        pip = [*pip, "--quiet"]
        # A script that declares no build requirements counts on those of the environment.
        is_isolated = not self.frameworks and (self._is_declared or not has_script)
        steps = [] if is_isolated else self._preparing_the_environment(pip)
        if has_script and not is_isolated:
            steps.append("python3 setup.py build_ext --inplace")  # It keeps its objects for later.
        else:
            # The installer fetches the requirements of each side, and leaves the environment alone.
            flags = ["--no-deps", "--reinstall" if pip[0] == "uv" else "--upgrade"]
            flags += [] if is_isolated else ["--no-build-isolation"]
            project = ["."] if needs_folder else ["--editable", "."]  # That builds in place.
            steps.append(shlex.join([*pip, *flags, "--target", BUILD_FOLDER, *project]))
            if not self._sources.is_ignored(f"{BUILD_FOLDER}/"):
                # A check would take the folder's files for part of the change.
                steps.append(f"echo '*' > {BUILD_FOLDER}/.gitignore")
        command = "\n".join(["set -e", *steps, ""]) if steps[1:] else steps[0]
        return Build(command, BUILD_FOLDER if needs_folder else None)

    def asking_the_backend(self, pip: Sequence[str]) -> list[list[str]]:
        """Give the command that installs what the backend asks for, such as CMake, if it might."""
        if self._backend.startswith(_SETUPTOOLS) and "setup_requires" not in self._texts:
            return []
        path = ["env", f"PYTHONPATH={':'.join(self._backend_path)}"] if self._backend_path else []
        return [[*path, "python3", "-c", _ASK_THE_BACKEND, self._backend, *pip]]

    def _preparing_the_environment(self, pip: Sequence[str]) -> list[str]:
        # A pin of the framework would replace the one that the benchmarks are meant to run on.
        tools = [one for one in self.requirements if package_of(one) not in LIBRARIES]
        if not self._is_declared:
            # pip refuses to touch a system's Python, even if it has nothing to do.
            install = shlex.join([*pip, "setuptools"])
            steps = [f"python3 -c 'import setuptools' 2>/dev/null || {install}"]
        else:
            steps = [shlex.join([*pip, *tools])] if tools else []
        return [*steps, *map(shlex.join, self.asking_the_backend(pip))]

    def _needs_folder(self) -> bool:
        """Tell whether the backend compiles, but not among the sources."""
        return bool(
            self._backend.startswith(_COMPILING_BACKENDS)
            or "skbuild" in self._setup_py
            or toml_table(self._tools, "poetry", "build").get("script")
        )

    def _lists_extensions(self) -> bool:
        in_setuptools = "ext-modules" in toml_table(self._tools, "setuptools")
        return in_setuptools or bool(toml_table(self._tools, "setuptools-rust"))


def _texts_in(value: object) -> list[str]:
    return [one for one in map(str, value) if one.isprintable()] if isinstance(value, list) else []
