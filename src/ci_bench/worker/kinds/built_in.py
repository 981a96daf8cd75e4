"""Where the built-in suites lie. Their files are named from the package, not from a project."""

from pathlib import PurePosixPath

# A stored run of a suite is a baseline only for the same version. Give a suite a new version, such
# as "2", whenever an existing case starts to do other work. The first versions look like hashes
# because release 0.1.0 stored hashes of the suites' files, and those runs must stay baselines.
VERSIONS = {"ops": "90fb25c9aabb8295", "layers": "ec88d3c9d6be98a6"}

_FOLDER = "ci_bench/suites"


def suite_file(suite: str, size: str) -> str:
    return f"{_FOLDER}/{suite}/{size}.py"


def is_built_in(file: str) -> bool:
    return file.startswith(f"{_FOLDER}/")


def suite_module(file: str) -> str:
    return ".".join(PurePosixPath(file).with_suffix("").parts)


def suite_hashes(file: str) -> dict[str, str]:
    """Return the suite's version in place of hashes, so that a refactor resets no baseline."""
    version = VERSIONS[PurePosixPath(file).parent.name]
    return {"source_hash": version, "numbers_hash": version}
