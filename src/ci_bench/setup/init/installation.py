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
from ci_bench.setup.init.sources import ProjectFiles, frameworks_imported, syntax_nodes
from ci_bench.worker.frameworks.registry import ARRAY_FRAMEWORKS

RequirementSource = Literal["main", "extra", "group", "file", "conda"]

_CONDA_FILES = ("environment.yml", "environment.yaml")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_OTHER_NAMES = {other: one.name for one in ARRAY_FRAMEWORKS for other in one.other_package_names}
_EXTRAS = {framework.name: framework.extra for framework in ARRAY_FRAMEWORKS if framework.extra}
_REQUIREMENTS_FILE = re.compile(r"(requirements|tests?|benchmarks?)/[^/]*\.txt|[^/]*\.txt")


@dataclass(frozen=True)
class RequirementList:
    kind: RequirementSource
    name: str
    """The name of the extra, the group or the file."""
    packages: frozenset[str]

    @property
    def is_basic(self) -> bool:
        """Return whether every install of the project includes this list."""
        return self.kind in ("main", "conda") or self.name == "requirements.txt"


def _toml_table(document: Any, *keys: str) -> dict[str, Any]:
    """Return the table under the keys, or an empty one if there is no table there."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def declared_lists(sources: ProjectFiles, pyproject: dict[str, Any]) -> list[RequirementList]:
    declared = [
        *_in_pyproject(pyproject),
        *_in_setup_py(sources.text("setup.py")),
        *_in_setup_cfg(sources.text("setup.cfg")),
    ]
    named = [listed for listed in declared if listed.kind == "main" or _NAME.fullmatch(listed.name)]
    return [*named, *_in_files(sources)]


def build_requirements(pyproject: dict[str, Any]) -> list[str]:
    requires = _toml_table(pyproject, "build-system").get("requires")
    if not isinstance(requires, list):
        return ["setuptools", "wheel"]
    return [requirement for requirement in map(str, requires) if requirement.isprintable()]


def choose_lists(
    lists: Sequence[RequirementList], needs: Iterable[str]
) -> tuple[list[RequirementList], list[str]]:
    """Return the lists to install, and the needed packages that are in no list."""
    chosen = [listed for listed in lists if listed.is_basic or "bench" in listed.name.lower()]
    unmet = []
    for need in needs:
        if any(need in listed.packages for listed in chosen):
            continue
        if offers := [listed for listed in lists if need in listed.packages]:
            # Prefer the list for tests to one that is only shorter, such as the list for the docs.
            chosen.append(
                min(offers, key=lambda listed: ("test" not in listed.name, len(listed.packages)))
            )
        else:
            unmet.append(need)
    return chosen, unmet


def _requirement_list(kind: RequirementSource, name: object, requirements: Any) -> RequirementList:
    if isinstance(requirements, str):
        requirements = requirements.splitlines()
    entries = requirements if isinstance(requirements, list | dict) else []
    found = (_NAME.match(entry.strip()) for entry in entries if isinstance(entry, str))
    names = {re.sub(r"[._-]+", "-", item[0]).lower() for item in found if item} - {"python"}
    return RequirementList(
        kind, str(name), frozenset(_OTHER_NAMES.get(item, item) for item in names)
    )


def _named_lists(kind: RequirementSource, lists: dict[str, Any]) -> list[RequirementList]:
    return [_requirement_list(kind, name, requirements) for name, requirements in lists.items()]


def _in_pyproject(pyproject: dict[str, Any]) -> Iterator[RequirementList]:
    poetry = _toml_table(pyproject, "tool", "poetry")
    yield _requirement_list("main", "", _toml_table(pyproject, "project").get("dependencies"))
    of_poetry = _toml_table(poetry, "dependencies")
    yield _requirement_list(
        "main", "", [name for name in of_poetry if not _toml_table(of_poetry, name).get("optional")]
    )
    yield from _named_lists("extra", _toml_table(pyproject, "project", "optional-dependencies"))
    yield from _named_lists("extra", _toml_table(poetry, "extras"))
    yield from _named_lists("group", _toml_table(pyproject, "dependency-groups"))
    for name in _toml_table(poetry, "group"):
        yield _requirement_list("group", name, _toml_table(poetry, "group", name, "dependencies"))
    yield _requirement_list("group", "dev", poetry.get("dev-dependencies"))
    yield _requirement_list(
        "group", "dev", _toml_table(pyproject, "tool", "uv").get("dev-dependencies")
    )


def _in_setup_py(source: str) -> Iterator[RequirementList]:
    """Yield the lists that setup.py writes as literals, in its call or in a variable."""
    nodes = syntax_nodes(source)
    variables = {
        ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)
    }

    def resolved(node: ast.expr) -> ast.expr:
        return variables.get(node.id, node) if isinstance(node, ast.Name) else node

    def texts(node: ast.expr) -> list[object]:
        return [part.value for part in ast.walk(resolved(node)) if isinstance(part, ast.Constant)]

    for argument in (node for node in nodes if isinstance(node, ast.keyword)):
        value = resolved(argument.value)
        if argument.arg == "install_requires" and isinstance(value, ast.List | ast.Tuple):
            yield _requirement_list("main", "", texts(value))
        elif argument.arg == "extras_require" and isinstance(value, ast.Dict):
            for name, requirements in zip(value.keys, value.values, strict=True):
                if isinstance(name, ast.Constant):
                    yield _requirement_list("extra", name.value, texts(requirements))


def _in_setup_cfg(text: str) -> Iterator[RequirementList]:
    parser = configparser.RawConfigParser()
    with contextlib.suppress(configparser.Error):
        parser.read_string(text)
        yield _requirement_list("main", "", parser.get("options", "install_requires", fallback=""))
        yield from _named_lists("extra", dict(parser.items("options.extras_require")))


def _in_files(sources: ProjectFiles) -> Iterator[RequirementList]:
    for name in map(str, sources.files):
        if "requirements" in name and _REQUIREMENTS_FILE.fullmatch(name):
            yield _requirement_list("file", name, sources.text(name))
    for name in _CONDA_FILES:
        if text := sources.text(name):
            # Conda's packages and pip's are all list items, so no YAML parser is needed.
            yield _requirement_list(
                "conda", name, re.findall(r"(?m)^\s*-\s*['\"]?(?:\S+::)?(\S+)", text)
            )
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
    """The folder that holds the built package, unless it is built among its sources."""


def for_pip(packages: Iterable[str]) -> list[str]:
    """Name packages for pip, each with any extra that it needs to have a device."""
    return [name + _EXTRAS.get(name, "") for name in packages]


class Installation:
    def __init__(self, sources: ProjectFiles, root: Path) -> None:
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
        lists = [listed for listed in self._lists if not always_installed or listed.is_basic]
        return {package for listed in lists for package in listed.packages}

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
        """Return the commands that install the project and `needs` in the active environment."""
        kinds = _KINDS[self.tool] - (
            set() if self._is_package or self.tool == "poetry" else {"extra"}
        )
        if self.tool in ("pip", "conda"):
            needs = [name for name in needs if name not in self._builds_with]
        chosen, unmet = choose_lists(
            [listed for listed in self._lists if listed.kind in kinds], needs
        )
        named = for_pip(name for name in needs if name in (*unmet, *_EXTRAS))

        def names(kind: RequirementSource) -> list[str]:
            return list(dict.fromkeys(listed.name for listed in chosen if listed.kind == kind))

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
        """Return a workflow step's script, which makes an environment and puts it on PATH."""
        commands = self.commands(needs)
        if self.tool == "conda":
            file = next(listed.name for listed in self._lists if listed.kind == "conda")
            conda = '"${CONDA:+$CONDA/bin/}conda"'  # Hosted runners set $CONDA.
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
        commands = [[*pip, "pip>=25.1"]] if groups else []  # 25.1 added --group.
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
        upwards = [path for path in (home, *home.parents) if path.is_relative_to(self._root)]
        if "project" in self._pyproject and any((path / "uv.lock").is_file() for path in upwards):
            return "uv"
        if (home / "poetry.lock").is_file() or _toml_table(
            self._pyproject, "tool", "poetry", "dependencies"
        ):
            return "poetry"
        basic = [listed for listed in self._lists if listed.is_basic and listed.packages]
        # A conda file is often only an alternative, so it counts only if pip has nothing to read.
        return "conda" if {listed.kind for listed in basic} == {"conda"} else "pip"
