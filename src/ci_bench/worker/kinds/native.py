"""Importing a benchmark file and listing its cases."""

import importlib.util
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ci_bench import api
from ci_bench.worker.backends import BACKENDS, require_known
from ci_bench.worker.folders import benchmark_folder
from ci_bench.worker.helper_modules import HelperModules
from ci_bench.worker.imports import ScratchCachedLoader
from ci_bench.worker.kinds.built_in import is_built_in, suite_hashes, suite_module
from ci_bench.worker.parameters import (
    Sweep,
    axes_of,
    case_id,
    expand,
    overridden,
    without_root,
)
from ci_bench.worker.protocol import Message
from ci_bench.worker.source_hash import SourceHasher


@dataclass(frozen=True)
class LoadedCase:
    id: str
    benchmark: api.Benchmark
    labels: dict[str, Any]
    values: dict[str, Any]
    swept: bool
    refusal: str | None
    """Why a value of `--param` does not suit its benchmark. It matters only if the case is run."""


def load_file(root: Path, file: str, sweep: Sweep) -> dict[tuple[str, str], LoadedCase]:
    """The cases of `file`, by id and framework."""
    name = _import(root, file)
    cases: dict[tuple[str, str], LoadedCase] = {}
    taken = set()
    for benchmark in api.declared:
        if benchmark.module != name:
            continue
        for backend in benchmark.backends or ():
            if benchmark.framework not in BACKENDS[require_known(backend)].frameworks:
                raise ValueError(f"{benchmark.name}: {backend} does not run {benchmark.framework}")
        for case in _cases_of(benchmark, root, file, sweep):
            twin = cases.get((case.id, benchmark.framework))
            if sweep and twin and twin.benchmark.function is benchmark.function:
                continue  # Two of its grids differed only in what is overridden.
            # torch and plain Python share the `cpu` backend, so they cannot share a name.
            if (claim := (case.id, benchmark.framework == "mlx")) in taken:
                raise ValueError(f"two cases have the id {case.id}")
            taken.add(claim)
            cases[case.id, benchmark.framework] = case
    return cases


def describe(root: Path, home: str, file: str, cases: list[LoadedCase]) -> list[Message]:
    hashes = _hashes(root, home, file, {case.benchmark.line for case in cases})
    return [
        {
            "backends": case.benchmark.backends,
            "refusal": case.refusal,
            "case": {
                "id": case.id,
                "file": file,
                "line": case.benchmark.line,
                "benchmark": case.benchmark.name,
                "params": case.labels,
                "framework": case.benchmark.framework,
                "tags": case.benchmark.tags,
                "threshold": case.benchmark.threshold,
                "output": case.benchmark.output,
                "tolerance": case.benchmark.tolerance,
                "swept": case.swept,
                **hashes[case.benchmark.line],
            },
        }
        for case in cases
    ]


def _cases_of(
    benchmark: api.Benchmark, root: Path, file: str, sweep: Sweep
) -> Iterator[LoadedCase]:
    declared = {
        name: [(without_root(label, root), value) for label, value in axis]
        for name, axis in axes_of(benchmark.params).items()
    }
    axes, refusal = dict(declared), None
    usual = {name: [label for label, _ in declared[name]] for name in sweep if name in declared}
    for name in usual:
        named = isinstance(benchmark.params[name], Mapping)
        try:
            axes[name] = overridden(name, declared[name], sweep[name], named=named)
        except ValueError as error:
            refusal = f"--param for {benchmark.name}: {error}"
    for labels, values in expand(axes):
        swept = any(labels[name] not in usual[name] for name in usual)
        identity = case_id(file, benchmark.name, labels)
        yield LoadedCase(identity, benchmark, labels, values, swept, refusal)


def _hashes(root: Path, home: str, file: str, lines: set[int]) -> dict[int, dict[str, str]]:
    if is_built_in(file):
        return dict.fromkeys(lines, suite_hashes(file))
    folder = benchmark_folder(file, home)
    elsewhere = HelperModules(root, home, file)
    hasher = SourceHasher(root / file, root / folder if folder else None, elsewhere=elsewhere)
    return {line: hasher.hashes_at(line) for line in lines}


def _import(root: Path, file: str) -> str:
    """Returns the module's name."""
    if is_built_in(file):
        return importlib.import_module(suite_module(file)).__name__
    path = root / file
    name = _module_name(root, path)
    if name not in sys.modules:  # Or another benchmark file has imported it already.
        spec = importlib.util.spec_from_loader(name, ScratchCachedLoader(name, str(path)))
        assert spec and spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return name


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
