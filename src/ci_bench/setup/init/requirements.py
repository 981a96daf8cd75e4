"""The lists of dependencies that a project declares, and which of them the benchmarks need."""

import ast
import configparser
import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ci_bench.setup.init.sources import Sources, syntax_nodes

Kind = Literal["main", "extra", "group", "file", "conda"]

_CONDA_FILES = ("environment.yml", "environment.yaml")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_OTHER_NAMES = {"pytorch": "torch", "pytorch-cpu": "torch", "pytorch-gpu": "torch"}
_REQUIREMENTS_FILE = re.compile(r"(requirements|tests?|benchmarks?)/[^/]*\.txt|[^/]*\.txt")


@dataclass(frozen=True)
class RequirementList:
    kind: Kind
    name: str
    """Of the extra, the group or the file."""
    packages: frozenset[str]

    @property
    def is_basic(self) -> bool:
        """Whether every install of the project has it."""
        return self.kind in ("main", "conda") or self.name == "requirements.txt"


def table(document: Any, *keys: str) -> dict[str, Any]:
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
    requires = table(pyproject, "build-system").get("requires")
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


def _listed(kind: Kind, name: object, requirements: Any) -> RequirementList:
    if isinstance(requirements, str):
        requirements = requirements.splitlines()
    entries = requirements if isinstance(requirements, list | dict) else []
    found = (_NAME.match(entry.strip()) for entry in entries if isinstance(entry, str))
    names = {re.sub(r"[._-]+", "-", one[0]).lower() for one in found if one} - {"python"}
    return RequirementList(kind, str(name), frozenset(_OTHER_NAMES.get(one, one) for one in names))


def _each(kind: Kind, lists: dict[str, Any]) -> list[RequirementList]:
    return [_listed(kind, name, requirements) for name, requirements in lists.items()]


def _in_pyproject(pyproject: dict[str, Any]) -> Iterator[RequirementList]:
    poetry = table(pyproject, "tool", "poetry")
    yield _listed("main", "", table(pyproject, "project").get("dependencies"))
    of_poetry = table(poetry, "dependencies")
    yield _listed(
        "main", "", [one for one in of_poetry if not table(of_poetry, one).get("optional")]
    )
    yield from _each("extra", table(pyproject, "project", "optional-dependencies"))
    yield from _each("extra", table(poetry, "extras"))
    yield from _each("group", table(pyproject, "dependency-groups"))
    for name in table(poetry, "group"):
        yield _listed("group", name, table(poetry, "group", name, "dependencies"))
    yield _listed("group", "dev", poetry.get("dev-dependencies"))
    yield _listed("group", "dev", table(pyproject, "tool", "uv").get("dev-dependencies"))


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
