"""Reads the dependencies that a project declares, wherever it lists them."""

import ast
import configparser
import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ci_bench.setup.init.sources import ProjectFiles, syntax_nodes
from ci_bench.worker.frameworks.registry import ARRAY_FRAMEWORKS

RequirementSource = Literal["main", "extra", "group", "file", "conda"]

_CONDA_FILES = ("environment.yml", "environment.yaml")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_OTHER_NAMES = {other: one.name for one in ARRAY_FRAMEWORKS for other in one.other_package_names}
EXTRAS = {framework.name: framework.extra for framework in ARRAY_FRAMEWORKS if framework.extra}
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


def toml_table(document: Any, *keys: str) -> dict[str, Any]:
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
    packages = {package_of(entry) for entry in entries if isinstance(entry, str)}
    return RequirementList(kind, str(name), frozenset(packages - {"", "python"}))


def package_of(requirement: str) -> str:
    """Name the package in a requirement such as `Torch>=2`. The name is empty if there is none."""
    found = _NAME.match(requirement.strip())
    name = re.sub(r"[._-]+", "-", found[0]).lower() if found else ""
    return _OTHER_NAMES.get(name, name)


def _named_lists(kind: RequirementSource, lists: dict[str, Any]) -> list[RequirementList]:
    return [_requirement_list(kind, name, requirements) for name, requirements in lists.items()]


def _in_pyproject(pyproject: dict[str, Any]) -> Iterator[RequirementList]:
    poetry = toml_table(pyproject, "tool", "poetry")
    yield _requirement_list("main", "", toml_table(pyproject, "project").get("dependencies"))
    of_poetry = toml_table(poetry, "dependencies")
    yield _requirement_list(
        "main", "", [name for name in of_poetry if not toml_table(of_poetry, name).get("optional")]
    )
    yield from _named_lists("extra", toml_table(pyproject, "project", "optional-dependencies"))
    yield from _named_lists("extra", toml_table(poetry, "extras"))
    yield from _named_lists("group", toml_table(pyproject, "dependency-groups"))
    for name in toml_table(poetry, "group"):
        yield _requirement_list("group", name, toml_table(poetry, "group", name, "dependencies"))
    yield _requirement_list("group", "dev", poetry.get("dev-dependencies"))
    yield _requirement_list(
        "group", "dev", toml_table(pyproject, "tool", "uv").get("dev-dependencies")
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


def for_pip(packages: Iterable[str]) -> list[str]:
    """Name packages for pip, each with any extra that it needs to have a device."""
    return [name + EXTRAS.get(name, "") for name in packages]
