"""Which of a change's files take effect only through a build."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ci_bench.config.project import SHARED_FILE, parse_toml
from ci_bench.errors import UsageError
from ci_bench.worker.folders import own_folders

_SOURCE = re.compile(
    r".+\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|h\+\+|inc|inl|ipp|tpp|tcc|cu|cuh|ptx|hip|rs|pyx|pxd|pxi"
    r"|metal|m|mm|swift|s|asm|f|f90|f95|go|zig)(\.(in|tp|src|j2|jinja))?",
    re.IGNORECASE,
)
_HEADER = re.compile(r"\.(h|hh|hpp|hxx|h\+\+|inc|inl|ipp|tpp|tcc|cuh|pxd|pxi|in|tp|src|j2|jinja)$")
_BUILD_FILE = re.compile(
    r"CMakeLists\.txt|CMakePresets\.json|.+\.(cmake|mk|bzl)|(GNUm|M|m)akefile(\.am|\.in)?"
    r"|meson(\.build|\.options|_options\.txt)|Cargo\.(toml|lock)|rust-toolchain(\.toml)?"
    r"|setup\.py|BUILD(\.bazel)?|configure\.ac"
)
_BUILD_TOOLS = ("scikit-build", "meson-python", "maturin", "setuptools-rust", "cython")
_MAGIC_NUMBERS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
"""These start ELF, Mach-O and universal Mach-O files."""


def is_binary(file: str) -> bool:
    try:
        with Path(file).open("rb") as opened:
            return opened.read(4) in _MAGIC_NUMBERS
    except OSError:
        return False


def is_source(path: str) -> bool:
    return bool(_SOURCE.fullmatch(PurePosixPath(path).name))


def is_shared_input(path: str) -> bool:
    """Tell whether a file, such as a header or a build file, can affect what any source becomes."""
    return not is_source(path) or bool(_HEADER.search(path))


def is_build_file(path: str) -> bool:
    return bool(_BUILD_FILE.fullmatch(PurePosixPath(path).name)) or path.endswith(
        ".cargo/config.toml"
    )


def is_beside_the_library(path: str, home: str) -> bool:
    """Tell whether a file belongs to the tests, the benchmarks or the documentation."""
    tops = (PurePosixPath(home, name) for name in ("doc", "docs", ".github"))
    return bool(own_folders(path, home)) or any(map(PurePosixPath(path).is_relative_to, tops))


def compiled_sources(changed: Iterable[str], home: str, base: Path, head: Path) -> list[str]:
    """Pick the sources, headers and build files of the library."""
    return [
        path
        for path in changed
        if not is_beside_the_library(path, home)
        and (
            is_source(path)
            or is_build_file(path)
            or (
                PurePosixPath(path).name == SHARED_FILE
                and _build_options(base / path) != _build_options(head / path)
            )
        )
    ]


def _build_options(pyproject: Path) -> list[object]:
    try:
        tools = (parse_toml(SHARED_FILE, pyproject.read_bytes()) or {}).get("tool", {})
        options = [*map(tools.get, _BUILD_TOOLS), tools.get("setuptools", {}).get("ext-modules")]
    except (OSError, UsageError, AttributeError):
        return []
    return list(filter(None, options))
