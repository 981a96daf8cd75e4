"""Where the built-in suites lie. Their files are named from the package, not from a project."""

import hashlib
from pathlib import Path, PurePosixPath

_FOLDER = "ci_bench/suites"
_INSTALLATION = Path(__file__).parents[2]


def suite_file(suite: str, size: str) -> str:
    return f"{_FOLDER}/{suite}/{size}.py"


def is_built_in(file: str) -> bool:
    return file.startswith(f"{_FOLDER}/")


def suite_module(file: str) -> str:
    return ".".join(PurePosixPath(file).with_suffix("").parts)


def suite_hashes(file: str) -> dict[str, str]:
    """Of the suite's code and what all suites share; of their bytes, so any Python agrees."""
    folder = (_INSTALLATION / file).parent
    sources = [*sorted(folder.glob("*.py")), *sorted(folder.parent.glob("*.py"))]
    digest = hashlib.sha256(b"\0".join(one.read_bytes() for one in sources)).hexdigest()[:16]
    return {"source_hash": digest, "numbers_hash": digest}
