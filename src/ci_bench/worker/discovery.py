"""Importing a benchmark file and listing its cases."""

import importlib.util
import sys
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ci_bench import api
from ci_bench.backends.catalogue import BACKENDS, require_known
from ci_bench.worker.channel import Message
from ci_bench.worker.imports import UncachedLoader
from ci_bench.worker.parameters import case_id, expand
from ci_bench.worker.source_hash import SourceHasher


@dataclass(frozen=True)
class LoadedCase:
    id: str
    benchmark: api.Benchmark
    labels: dict[str, Any]
    values: dict[str, Any]


def benchmark_folder(file: str, home: str) -> str | None:
    """The nearest folder above `file`, and below the project's, that is named like `benchmarks`.

    All that it holds is benchmark code, as opposed to the code being measured.
    """
    names = {"bench", "benches", "benchmark", "benchmarks", "benchmarking"}
    folders = (one for one in PurePosixPath(file).parents if PurePosixPath(home) in one.parents)
    return next((str(folder) for folder in folders if folder.name.lstrip("_") in names), None)


def load_file(root: Path, file: str) -> dict[tuple[str, str], LoadedCase]:
    """The cases of `file`, by id and framework."""
    path = root / file
    name = _module_name(root, path)
    if name not in sys.modules:  # Or another benchmark file has imported it already.
        spec = importlib.util.spec_from_loader(name, UncachedLoader(name, str(path)))
        assert spec and spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    cases: dict[tuple[str, str], LoadedCase] = {}
    taken = set()
    for benchmark in api.declared:
        if benchmark.module != name:
            continue
        for backend in benchmark.backends or ():
            if benchmark.framework not in BACKENDS[require_known(backend)].classes:
                raise ValueError(f"{benchmark.name}: {backend} does not run {benchmark.framework}")
        for labels, values in expand(benchmark.params):
            identity = case_id(file, benchmark.name, labels)
            # torch and plain Python share the `cpu` backend, so they cannot share a name.
            if (claim := (identity, benchmark.framework == "mlx")) in taken:
                raise ValueError(f"two cases have the id {identity}")
            taken.add(claim)
            cases[identity, benchmark.framework] = LoadedCase(identity, benchmark, labels, values)
    return cases


def describe(root: Path, home: str, file: str, cases: list[LoadedCase]) -> list[Message]:
    folder = benchmark_folder(file, home)
    hasher = SourceHasher(root / file, root / folder if folder else None)
    hashes = {line: hasher.hashes_at(line) for line in {case.benchmark.line for case in cases}}
    return [
        {
            "backends": case.benchmark.backends,
            "case": {
                "id": case.id,
                "file": file,
                "line": case.benchmark.line,
                "benchmark": case.benchmark.name,
                "params": case.labels,
                "framework": case.benchmark.framework,
                "tags": case.benchmark.tags,
                "threshold": case.benchmark.threshold,
                **hashes[case.benchmark.line],
            },
        }
        for case in cases
    ]


def _module_name(root: Path, path: Path) -> str:
    """A dotted name, so that relative imports work and files that share a name do not clash."""
    if not path.with_name("__init__.py").exists() and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # For `import helpers`, as in a script.
    roots = [Path(entry) for entry in sys.path if Path(entry) in path.parents]
    inside = [one for one in roots if one != path.parent and one.is_relative_to(root)]
    nearest = max(inside, key=lambda one: len(one.parts), default=root)
    if not inside and str(root) not in sys.path:
        sys.path.append(str(root))
    return ".".join(path.relative_to(nearest).with_suffix("").parts)
