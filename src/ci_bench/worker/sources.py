"""Finding what a project's files import, without running any of them."""

import ast
import functools
import itertools
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

_IMPORT = re.compile(
    r"(?:^|;)[ \t]*(?:from[ \t]+(\.*)([^\s;]*)[ \t]+)?import\b[ \t]*"
    r"(\([^)]*|(?:[^;#\n\\]|\\\n)*)",
    re.MULTILINE,
)
_COMMENT = re.compile(r"#.*")
_IMPORTED_NAME = re.compile(r"(?:^|,)[\s(\\]*([^\s,(\\]+)(?:[ \t]+as[ \t]+([^\s,]+))?")
_MOST_FILES = 500


class Import(NamedTuple):
    """One name of an import statement. `from ..a import b as c` gives `(2, "a", "b", "c")`."""

    level: int
    source: str
    """The module after `from`, without leading dots. It is empty for a plain `import`."""
    name: str
    alias: str

    @property
    def dotted_name(self) -> str:
        return f"{self.source}.{self.name}".strip(".")


def imports_in(text: str) -> list[Import]:
    """Scan source text for imports. This is far faster than parsing, and works on broken files.

    It also takes a line of a string that looks like an import, and misses `if x: import y`.
    """
    return [
        Import(len(dots), source, name, alias)
        for dots, source, names in _IMPORT.findall(text)
        for name, alias in _IMPORTED_NAME.findall(_COMMENT.sub("", names))
    ]


def imports_in_tree(tree: ast.AST) -> list[Import]:
    """List exactly the imports of code that has been parsed."""
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    return imports_in("\n".join(map(ast.unparse, statements)))


def packages_imported(text: str) -> set[str]:
    """Name the top-level packages of the absolute imports in source text."""
    return {one.dotted_name.partition(".")[0] for one in imports_in(text) if not one.level}


def imports_native_api(text: str) -> bool:
    """Tell whether source text imports `ci_bench` for more than `lap`, which any suite may use."""
    used: set[str] = set()
    for one in imports_in(text) if "ci_bench" in text else ():
        if one.dotted_name.partition(".")[0] != "ci_bench":
            continue
        attributes = re.findall(rf"\b{re.escape(one.alias or one.name)}\.(\w+)", text)
        used.update([one.name] if one.source else attributes or [one.name])
    return bool(used - {"lap"})


def with_packages(module: str) -> list[str]:
    """Turn `a.b.c` into `a`, `a.b` and `a.b.c`, all of which its import loads."""
    return list(itertools.accumulate(module.split("."), "{}.{}".format))


def reachable(files: Iterable[Path], following: Callable[[Path], set[Path]]) -> list[Path]:
    """List `files` and all that they lead to, the nearest first. Only the first 500 are read."""
    found = list(files)
    seen = set(found)
    for file in itertools.islice(found, _MOST_FILES):
        new = following(file) - seen
        seen |= new
        found.extend(sorted(new, key=str))
    return found


class Sources:
    """The files of one checkout. Each is read once, so make a new one after files change."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # A large project has a thousand test files, which all lead to the same modules.
        self.text = functools.cache(_read)
        self.modules_named = functools.cache(self._modules_named)
        self.imported_by = functools.cache(self._imported_by)
        self._module_in = functools.cache(self._find_module)
        self._top_level_names = functools.cache(_top_level_names)
        self._folders = functools.cache(self._folders_up_from)
        self._paths: dict[Path, Path] = {}  # Sets compare paths far faster if they are one object.

    def folders_above(self, file: Path) -> list[Path]:
        """List the folders from the file's own up to the root."""
        return self._folders(file.parent)

    def star_imported_by(self, file: Path) -> set[Path]:
        starred = (one.source for one in imports_in(self.text(file)) if one.name == "*")
        return self.files_of(set(starred), file)

    def files_of(self, modules: set[str], importer: Path) -> set[Path]:
        """Find the modules in any folder above `importer`, or in such a folder's `src`."""
        return {
            file
            for above in self.folders_above(importer)
            for folder in (above, above / "src")
            for module in modules
            if module.partition(".")[0] in self._top_level_names(folder)
            for file in self._module_in(folder, module)
        }

    def _modules_named(self, file: Path) -> set[str]:
        """Name what the file may import as modules, without the dots of a relative import."""
        names = (one.dotted_name for one in imports_in(self.text(file)))
        return {module for name in names for module in with_packages(name)}

    def _imported_by(self, file: Path) -> set[Path]:
        return self.files_of(self.modules_named(file), file)

    def _folders_up_from(self, folder: Path) -> list[Path]:
        return [one for one in (folder, *folder.parents) if one.is_relative_to(self.root)]

    def _find_module(self, folder: Path, module: str) -> list[Path]:
        files = (folder / f"{module.replace('.', '/')}{end}" for end in (".py", "/__init__.py"))
        return [self._paths.setdefault(file, file) for file in files if self.text(file)]


def _read(file: Path) -> str:
    """Return an empty text for a file that cannot be read. Importing it will report the error."""
    try:
        return file.read_text("utf-8-sig", "replace")
    except (OSError, ValueError):
        return ""


def _top_level_names(folder: Path) -> set[str]:
    try:
        return {one.name.removesuffix(".py") for one in folder.iterdir()}
    except OSError:
        return set()
