"""Reads the dependencies that a project declares, and writes the commands that install them."""

import ast
import configparser
import contextlib
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ci_bench.config.project import SHARED_FILE, parse_toml
from ci_bench.setup.init.sources import Sources, frameworks_imported, syntax_nodes

RequirementSource = Literal["main", "extra", "group", "file", "conda"]

_CONDA_FILES = ("environment.yml", "environment.yaml")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_OTHER_NAMES = {"pytorch": "torch", "pytorch-cpu": "torch", "pytorch-gpu": "torch"}
_REQUIREMENTS_FILE = re.compile(r"(requirements|tests?|benchmarks?)/[^/]*\.txt|[^/]*\.txt")


@dataclass(frozen=True)
class RequirementList:
    kind: RequirementSource
    name: str
    """Of the extra, the group or the file."""
    packages: frozenset[str]

    @property
    def is_basic(self) -> bool:
        """Whether every install of the project has it."""
        return self.kind in ("main", "conda") or self.name == "requirements.txt"


def _toml_table(document: Any, *keys: str) -> dict[str, Any]:
    """Empty where it is absent, or is no table."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def declared_lists(sources: Sources, pyproject: dict[str, Any]) -> list[RequirementList]:
    declared = [
        *_in_pyproject(pyproject),
        *_in_setup_py(sources.text("setup.py")),
        *_in_setup_cfg(sources.text("setup.cfg")),
    ]
    named = [one for one in declared if one.kind == "main" or _NAME.fullmatch(one.name)]
    return [*named, *_in_files(sources)]


def build_requirements(pyproject: dict[str, Any]) -> list[str]:
    requires = _toml_table(pyproject, "build-system").get("requires")
    if not isinstance(requires, list):
        return ["setuptools", "wheel"]
    return [one for one in map(str, requires) if one.isprintable()]


def choose_lists(
    lists: Sequence[RequirementList], needs: Iterable[str]
) -> tuple[list[RequirementList], list[str]]:
    """Those to install, and the needs that none of them meets."""
    chosen = [one for one in lists if one.is_basic or "bench" in one.name.lower()]
    unmet = []
    for need in needs:
        if any(need in one.packages for one in chosen):
            continue
        if offers := [one for one in lists if need in one.packages]:
            # What tests use comes before what is merely short, such as the list for the docs.
            chosen.append(min(offers, key=lambda one: ("test" not in one.name, len(one.packages))))
        else:
            unmet.append(need)
    return chosen, unmet


def _listed(kind: RequirementSource, name: object, requirements: Any) -> RequirementList:
    if isinstance(requirements, str):
        requirements = requirements.splitlines()
    entries = requirements if isinstance(requirements, list | dict) else []
    found = (_NAME.match(entry.strip()) for entry in entries if isinstance(entry, str))
    names = {re.sub(r"[._-]+", "-", one[0]).lower() for one in found if one} - {"python"}
    return RequirementList(kind, str(name), frozenset(_OTHER_NAMES.get(one, one) for one in names))


def _each(kind: RequirementSource, lists: dict[str, Any]) -> list[RequirementList]:
    return [_listed(kind, name, requirements) for name, requirements in lists.items()]


def _in_pyproject(pyproject: dict[str, Any]) -> Iterator[RequirementList]:
    poetry = _toml_table(pyproject, "tool", "poetry")
    yield _listed("main", "", _toml_table(pyproject, "project").get("dependencies"))
    of_poetry = _toml_table(poetry, "dependencies")
    yield _listed(
        "main", "", [one for one in of_poetry if not _toml_table(of_poetry, one).get("optional")]
    )
    yield from _each("extra", _toml_table(pyproject, "project", "optional-dependencies"))
    yield from _each("extra", _toml_table(poetry, "extras"))
    yield from _each("group", _toml_table(pyproject, "dependency-groups"))
    for name in _toml_table(poetry, "group"):
        yield _listed("group", name, _toml_table(poetry, "group", name, "dependencies"))
    yield _listed("group", "dev", poetry.get("dev-dependencies"))
    yield _listed("group", "dev", _toml_table(pyproject, "tool", "uv").get("dev-dependencies"))


def _in_setup_py(source: str) -> Iterator[RequirementList]:
    """As far as it spells them out, in the call or in a variable."""
    nodes = syntax_nodes(source)
    variables = {
        ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)
    }

    def resolved(node: ast.expr) -> ast.expr:
        return variables.get(node.id, node) if isinstance(node, ast.Name) else node

    def texts(node: ast.expr) -> list[object]:
        return [one.value for one in ast.walk(resolved(node)) if isinstance(one, ast.Constant)]

    for argument in (node for node in nodes if isinstance(node, ast.keyword)):
        value = resolved(argument.value)
        if argument.arg == "install_requires" and isinstance(value, ast.List | ast.Tuple):
            yield _listed("main", "", texts(value))
        elif argument.arg == "extras_require" and isinstance(value, ast.Dict):
            for name, requirements in zip(value.keys, value.values, strict=True):
                if isinstance(name, ast.Constant):
                    yield _listed("extra", name.value, texts(requirements))


def _in_setup_cfg(text: str) -> Iterator[RequirementList]:
    parser = configparser.RawConfigParser()
    with contextlib.suppress(configparser.Error):
        parser.read_string(text)
        yield _listed("main", "", parser.get("options", "install_requires", fallback=""))
        yield from _each("extra", dict(parser.items("options.extras_require")))


def _in_files(sources: Sources) -> Iterator[RequirementList]:
    for name in map(str, sources.files):
        if "requirements" in name and _REQUIREMENTS_FILE.fullmatch(name):
            yield _listed("file", name, sources.text(name))
    for name in _CONDA_FILES:
        if text := sources.text(name):
            # Its packages and pip's are the entries of lists, which needs no YAML parser to see.
            yield _listed("conda", name, re.findall(r"(?m)^\s*-\s*['\"]?(?:\S+::)?(\S+)", text))
            return


Installer = Literal["pip", "uv", "poetry", "conda"]

_VENV, _TOOLS = "$RUNNER_TEMP/venv", "$RUNNER_TEMP/tools"
_BUILD_FOLDER = "build/ci-bench"
_COMPILING_BACKENDS = ("maturin", "mesonpy", "scikit_build_core", "py_build_cmake")
_KINDS: dict[Installer, set[RequirementSource]] = {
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
        backend = str(_toml_table(self._pyproject, "build-system").get("build-backend"))
        if not (
            backend.startswith(_COMPILING_BACKENDS)
            or "skbuild" in self._setup_py
            or "ext-modules" in _toml_table(self._pyproject, "tool", "setuptools")
            or _toml_table(self._pyproject, "tool", "setuptools-rust")
            or _toml_table(self._pyproject, "tool", "poetry", "build").get("script")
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

        def names(kind: RequirementSource) -> list[str]:
            return list(dict.fromkeys(one.name for one in chosen if one.kind == kind))

        def flags(flag: str, kind: RequirementSource) -> list[str]:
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

    def _find_tool(self) -> Installer:
        home = self._sources.home
        # The members of a workspace share the lock at its top.
        upwards = [one for one in (home, *home.parents) if one.is_relative_to(self._root)]
        if "project" in self._pyproject and any((one / "uv.lock").is_file() for one in upwards):
            return "uv"
        if (home / "poetry.lock").is_file() or _toml_table(
            self._pyproject, "tool", "poetry", "dependencies"
        ):
            return "poetry"
        basic = [one for one in self._lists if one.is_basic and one.packages]
        # Beside what pip can read, a conda file is often just another way in.
        return "conda" if {one.kind for one in basic} == {"conda"} else "pip"
