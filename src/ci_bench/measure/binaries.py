"""Proving that a change to compiled sources was built for each side before it was measured."""

import contextlib
import functools
import mmap
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.compiled_sources import (
    compiled_sources,
    is_binary,
    is_build_file,
    is_shared_input,
    is_source,
)
from ci_bench.measure.distributions import Installs, same_content, text_of
from ci_bench.measure.pool import WorkerPool
from ci_bench.model.record import Caveat, caveats_naming, name_some
from ci_bench.worker.imports import source_within
from ci_bench.worker.protocol import Modules
from ci_bench.worker.redirection import ISOLATED

_SYSTEM_FOLDERS = ("/usr/lib/", "/usr/lib64/", "/usr/bin/", "/lib/", "/lib64/", "/bin/", "/System/")
_HOW_TO_BUILD = (
    "build each side into an environment of its own, as with "
    'setup = "python3 -m venv .venv && .venv/bin/pip install ." and python = ".venv/bin/python"'
)


class Unbuilt(BaseUnusable):
    """The change edits compiled sources, and nothing shows that the binaries come from them."""


class Binaries:
    """The compiled modules, libraries and programs that the two sides use."""

    def __init__(
        self,
        pool: WorkerPool,
        head: Checkout,
        base: Checkout,
        changed: Collection[str],
        installs: Installs,
    ) -> None:
        self._pool, self._head, self._base = pool, head, base
        self._changed, self._installs = changed, installs
        home = pool.project.relative(pool.project.home)
        self.edited = compiled_sources(sorted(changed), home, base.root, head.root)
        self._used: dict[Checkout, Modules] = {head: {}, base: {}}
        self._judged: set[tuple[str, str]] = set()
        self._modules_of_head: set[Path] = set()
        self._built_alike: set[str] = set()
        self._built_differently = False
        self._taken_as_run_time: set[str] = set()

    def audit(self, side: Checkout, modules: Modules) -> None:
        """Raise once both sides have used a binary that is not built from each one's sources."""
        for name, file in modules.items():
            if not (file.endswith((".py", ".pyc")) or name.endswith(ISOLATED)):
                self._used[side][name] = file
            elif self.edited and side is self._head and source_within(file, side.root):
                self._modules_of_head.add(Path(file))
        unbuilt: dict[str, list[str]] = {}
        for name, on_head in self._used[self._head].items():
            on_base = self._used[self._base].get(name)
            if on_base and (name, on_base) not in self._judged:
                self._judged.add((name, on_base))
                if sources := self._unbuilt_sources(name, on_head, on_base):
                    unbuilt[on_head] = sources
        if unbuilt:
            self.require_fresh(unbuilt)
            file, sources = next(iter(unbuilt.items()))
            cause = "with no build between"
            if self._pool.settings.setup:
                cause = "after the `setup` command"
            raise Unbuilt(
                f"this change edits {name_some(sources)}, but both sides use the same "
                f"{Path(file).name} {cause}: {_HOW_TO_BUILD}"
            )

    def audit_alone(self, head: Checkout, modules: Modules) -> None:
        """With head as both sides, raise only for a binary that is older than the edits."""
        with contextlib.suppress(Unbuilt):
            self.audit(head, modules)

    def require_fresh(self, files: Iterable[str]) -> None:
        """Refuse head's binaries if they predate the edits. Not even stored runs could judge it."""
        if self._head is not self._pool.working_tree:
            return
        binaries = [Path(file) for file in files if is_binary(file)]
        present = [path for path in self.edited if (self._head.root / path).exists()]
        built = max((file.stat().st_mtime for file in binaries), default=float("inf"))
        if newer := [path for path in present if (self._head.root / path).stat().st_mtime > built]:
            raise UsageError(
                f"this change edits {name_some(newer)}, but {binaries[0].name} was built before "
                f"that, so no change could be seen: {_HOW_TO_BUILD}"
            )

    def caveats(self) -> list[Caveat]:
        return [
            *caveats_naming(
                "fingerprint",
                "This change edits {}, but the binaries that the sides use are identical. If they "
                "should differ, have the setup command build them.",
                sorted(() if self._built_differently else self._built_alike),
            ),
            *caveats_naming(
                "fingerprint",
                "This change edits {}, which each side seems to compile as it runs. Both sides "
                "share the project's other binaries; to build those too, use the setup setting.",
                sorted(self._taken_as_run_time),
            ),
        ]

    def _unbuilt_sources(self, name: str, on_head: str, on_base: str) -> list[str]:
        """List the edited sources that a binary would have to be built from for each side."""
        module = name.partition(" ")[0]
        sources = self.edited + self._compiled_modules(module, on_head)
        if not (sources and is_binary(on_head)):
            return []
        in_tree = source_within(on_head, self._head.root)
        if in_tree and same_content(on_head, self._base.root / in_tree):
            on_base = str(self._base.root / in_tree)
        if os.path.realpath(on_head) == os.path.realpath(on_base):
            folder = Path() if in_tree else self._origin(module, on_head)
            sources = [path for path in sources if folder and self._may_feed(path, folder)]
            self._taken_as_run_time.update(
                path for path in sources if self._is_compiled_at_run_time(path, on_head)
            )
            return [path for path in sources if path not in self._taken_as_run_time]
        if not in_tree and not self._installs.owner(on_head, of_project=True):
            return []
        if not same_content(on_head, on_base):
            self._built_differently = True
            return []
        # Two builds give one result after the edit of a comment, so only their absence is an error.
        is_committed = str(in_tree) in self._installs.files and str(in_tree) not in self._changed
        if is_committed:
            if not self._shows_a_source(on_head):
                return []  # It is a third party's, kept in the repository.
            if not self._pool.settings.setup:
                return sources
        self._built_alike.update(sources)
        return []

    def _compiled_modules(self, module: str, file: str) -> list[str]:
        """List the edited Python files that this binary is compiled from, as by mypyc or Cython."""
        if not Path(file).name.startswith(f"{module.rpartition('.')[2]}."):
            return []
        namesakes = self._installs.namesakes(f"{module.replace('.', '/')}.py")
        is_own = self._installs.owner(file, of_project=True) if namesakes else None
        return [path for path in namesakes if is_own and path in self._changed]

    def _origin(self, module: str, file: str) -> Path | None:
        """Return the project's folder that a binary is built from, or None for a third party's."""
        installs, is_module = self._installs, Path(file).name.startswith(f"{module}.")
        if is_module and module in self._extension_names:
            return Path()
        if owner := installs.owner(file):
            return installs.origin(owner) or installs.copied_from(owner)
        if os.path.realpath(file).startswith(_SYSTEM_FOLDERS):
            return None
        # No installer has recorded it, as after `make install` or `cp`.
        built_here = self._built_files.get(Path(file).name, [])
        is_copy = any(same_content(file, one) for one in built_here)
        is_named = re.search(rf"(\b|lib){re.escape(_stem(file))}\b", self._build_text)
        affected = installs.files if any(map(is_shared_input, self.edited)) else self.edited
        return Path() if is_copy or (is_named and _names_any(file, affected)) else None

    def _shows_a_source(self, file: str) -> bool:
        paths = list(filter(is_source, self._installs.files))
        return _stem(file) in map(_stem, [*paths, *self._extension_names]) or _names_any(
            file, paths
        )

    def _may_feed(self, source: str, folder: Path) -> bool:
        """Rule out a source that belongs to another package of the repository, beside `folder`."""
        packages = set(self._installs.declared.values())
        package = next((one for one in Path(source).parents if one in packages), Path())
        return package.is_relative_to(folder) or folder.is_relative_to(package)

    def _is_compiled_at_run_time(self, source: str, binary: str) -> bool:
        """Tell whether a module that head imported names a source that is not in the binary."""
        quoted = re.compile(rf"""["'/]{re.escape(Path(source).name)}["']""")
        return (
            is_source(source)
            and any(quoted.search(text_of(module)) for module in self._modules_of_head)
            and not (_stem(binary) == _stem(source) or _names_any(binary, [source]))
        )

    @functools.cached_property
    def _build_text(self) -> str:
        """The names of the project's compiled sources, and the text of its build files."""
        files = self._installs.files
        texts = (text_of(self._head.root / path) for path in files if is_build_file(path))
        return "\n".join([*filter(is_source, files), *texts])

    @functools.cached_property
    def _extension_names(self) -> set[str]:
        """The modules that the project's C, C++ and Cython sources define."""
        found = Repository(self._head.root).matches(
            r"(PyInit_|(PYBIND11|NB)_MODULE\( *)[A-Za-z0-9_]+",
            [f"*.{suffix}" for suffix in ("c", "cc", "cpp", "cxx", "cu", "mm")],
        )
        cython = {Path(path).stem for path in self._installs.files if path.endswith(".pyx")}
        return cython | {re.sub(r"PyInit_|.*\( *", "", text) for text in found}

    @functools.cached_property
    def _built_files(self) -> dict[str, list[Path]]:
        """The libraries that lie in head's tree but not in git, by name."""
        root, files = self._head.root, dict[str, list[Path]]()
        for path in Repository(root).untracked(["*.so", "*.so.*", "*.dylib"]):
            if source_within(str(root / path), root):
                files.setdefault(Path(path).name, []).append(root / path)
        return files


def _names_any(binary: str, sources: Sequence[str]) -> bool:
    """Tell whether a binary has a source's name in its symbols or messages, as compilers leave."""
    names = {os.fsencode(Path(path).name) for path in sources if is_source(path)}
    with Path(binary).open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        found = re.finditer(rb"[\0/]([\w.+-]{1,99}\.\w{1,5})(?=\0)", data)
        return not names.isdisjoint([one[1] for one in found])


def _stem(file: str) -> str:
    name = Path(file).name.partition(".")[0]
    return name.removeprefix("lib") or name
