"""Which of a project's files a test file draws on, judged from their text. None is run."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

_FROM = re.compile(r"^[ \t]*from +([\w.]+) +import *(\([^)]*|.*)", re.MULTILINE)
_PLAIN = re.compile(r"^[ \t]*(?:import +(.*)|pytest_plugins\b[^=\n]*= *([\[(][^\])]*|.*))", re.M)
_MOST_FILES = 500


class Sources:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._texts: dict[Path, str] = {}
        self._imported: dict[Path, set[Path]] = {}
        # A large project has a thousand test files, which all lead to the same modules.
        self._paths: dict[Path, Path] = {}  # One object for each, which sets compare far faster.
        self._module_in = functools.cache(self._find_module)
        self._top_level_names = functools.cache(_top_level_names)
        self._folders = functools.cache(self._folders_up_from)

    def text(self, file: Path) -> str:
        """Empty for a file that cannot be read, which is for its import to report."""
        if file not in self._texts:
            try:
                self._texts[file] = file.read_text("utf-8-sig", "replace")
            except OSError:
                self._texts[file] = ""
        return self._texts[file]

    def folders_above(self, file: Path) -> list[Path]:
        """The nearest first."""
        return self._folders(file.parent)

    def _folders_up_from(self, folder: Path) -> list[Path]:
        return [one for one in (folder, *folder.parents) if one.is_relative_to(self.root)]

    def with_conftests(self, file: Path) -> list[Path]:
        conftests = (folder / "conftest.py" for folder in self.folders_above(file))
        return [file, *(one for one in conftests if self.text(one))]

    def imported_by(self, file: Path) -> set[Path]:
        if (found := self._imported.get(file)) is None:
            found = self._imported[file] = self._files_of(self.modules_named(file), file)
        return found

    def star_imported_by(self, file: Path) -> set[Path]:
        """Directly, or through one another."""

        def directly(one: Path) -> set[Path]:
            imports = _FROM.findall(self.text(one))
            return self._files_of({m.strip(".") for m, names in imports if names[:1] == "*"}, one)

        return set(_closure([file], directly)) - {file}

    def drawn_on_by(self, file: Path) -> list[Path]:
        """What pytest is likely to import when it is given `file`, the nearest first."""
        return _closure(self.with_conftests(file), self.imported_by)

    def modules_named(self, file: Path) -> set[str]:
        """With their packages, and without the dots of a relative import."""
        split = (name.strip(".").split(".") for name in self._names(self.text(file)))
        return {".".join(parts[: end + 1]) for parts in split for end in range(len(parts))} - {""}

    def reaches(self, file: Path, package: str) -> bool:
        """Whether pytest, given `file`, is likely to import `package`."""
        return any(package in self.modules_named(one) for one in self.drawn_on_by(file))

    def _files_of(self, modules: set[str], importer: Path) -> set[Path]:
        return {
            file
            for above in self.folders_above(importer)
            for folder in (above, above / "src")
            for module in modules
            if module.partition(".")[0] in self._top_level_names(folder)
            for file in self._module_in(folder, module)
        }

    def _find_module(self, folder: Path, module: str) -> list[Path]:
        files = (folder / f"{module.replace('.', '/')}{end}" for end in (".py", "/__init__.py"))
        return [self._paths.setdefault(file, file) for file in files if self.text(file)]

    @staticmethod
    def _names(text: str) -> Iterator[str]:
        for module, names in _FROM.findall(text):
            yield module
            yield from (f"{module.rstrip('.')}.{one}" for one in re.findall(r"\w{1,100}", names))
        for groups in _PLAIN.findall(text):
            yield from re.findall(r"[\w.]{1,200}", "".join(groups).partition("#")[0])


def _top_level_names(folder: Path) -> set[str]:
    try:
        return {one.name.removesuffix(".py") for one in folder.iterdir()}
    except OSError:
        return set()


def _closure(files: list[Path], following: Callable[[Path], set[Path]]) -> list[Path]:
    seen = set(files)
    for file in itertools.islice(files, _MOST_FILES):
        new = following(file) - seen
        seen |= new
        files.extend(sorted(new, key=str))
    return files
