"""Benchmarks that are declared with `@benchmark`."""

import importlib.util
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from ci_bench import api
from ci_bench.worker.backends import BACKENDS, require_known
from ci_bench.worker.event_loop import awaited
from ci_bench.worker.folders import benchmark_folder
from ci_bench.worker.kinds.protocol import Kind, Suite
from ci_bench.worker.parameters import Sweep, axes_of, case_id, expand, overridden, without_root
from ci_bench.worker.protocol import ListedCase, ListedFile, OpenSuite
from ci_bench.worker.redirection import ScratchCachedLoader
from ci_bench.worker.source_hash import HelperModules, SourceHasher
from ci_bench.worker.sources import Sources

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

FILE_NAME = "bench_*.py"


class NativeKind(Kind):
    name = "native"
    description = f"{FILE_NAME} file"

    def finds(self, sources: Sources, file: str) -> bool:
        return PurePosixPath(file).match(FILE_NAME)

    def claims(self, sources: Sources, file: str) -> bool:
        return True

    def open(self, server: "Server", request: OpenSuite) -> Suite:
        return NativeSuite(server)


@dataclass(frozen=True)
class LoadedCase:
    id: str
    benchmark: api.Benchmark
    labels: dict[str, Any]
    values: dict[str, Any]
    swept: bool
    sweep_error: str | None


LoadedCases = dict[tuple[str, str], LoadedCase]
"""The cases of one file, by id and framework."""


class NativeSuite(Suite):
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._files: dict[str, LoadedCases] = {}

    def load(self, file: str) -> None:
        if file not in self._files:
            server = self._server
            self._files[file] = declared_cases(self._import(file), server.root, file, server.sweep)

    def list_cases(self, file: str, named_paths: Sequence[str]) -> ListedFile:
        self.load(file)
        cases = self._files[file].values()
        hashes = self._hashes(file, {case.benchmark.line for case in cases})
        return {"cases": [_describe(case, file, hashes[case.benchmark.line]) for case in cases]}

    def run(self, file: str, case_id: str, framework: str) -> None:
        case = self._files[file].get((case_id, framework))
        if case is None:
            raise ValueError(
                "this case has another id in each process: a parameter's text must not vary; "
                'name the values with a dict, such as {"small": value}'
            )
        self._server.begin_case()
        made = awaited(case.benchmark.function(self._server.backend.device, **case.values))
        if not (isinstance(made, api.Call) or callable(made)):
            raise TypeError(
                f"{case.benchmark.name} must return the callable to time, or a Call, "
                f"not {type(made).__name__}"
            )
        self._server.measure(made if isinstance(made, api.Call) else api.Call(made))

    def _hashes(self, file: str, lines: set[int]) -> dict[int, dict[str, str]]:
        """Hash the benchmark that is declared on each of these lines."""
        root, home = self._server.root, self._server.home
        folder = benchmark_folder(file, home)
        elsewhere = HelperModules(root, home, file)
        hasher = SourceHasher(root / file, root / folder if folder else None, elsewhere=elsewhere)
        return {line: hasher.hashes_at(line) for line in lines}

    def _import(self, file: str) -> str:
        """Import a file, and return the name of its module."""
        return import_file(self._server.root, file)


def import_file(root: Path, file: str) -> str:
    """Import a file, and return the name of its module."""
    name = module_name(root, root / file)
    if name not in sys.modules:  # Another benchmark file may have imported it already.
        spec = importlib.util.spec_from_loader(name, ScratchCachedLoader(name, str(root / file)))
        assert spec and spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return name


def declared_cases(module: str, root: Path, file: str, sweep: Sweep) -> LoadedCases:
    """Expand the benchmarks that an imported module has declared into cases."""
    cases: LoadedCases = {}
    taken: set[tuple[str, str]] = set()
    for benchmark in api.declared:
        if benchmark.module != module:
            continue
        able = [name for name, spec in BACKENDS.items() if benchmark.framework in spec.frameworks]
        for backend in benchmark.backends or ():
            if require_known(backend) not in able:
                raise ValueError(f"{benchmark.name}: {backend} does not run {benchmark.framework}")
        for case in _cases_of(benchmark, root, file, sweep):
            twin = cases.get((case.id, benchmark.framework))
            if sweep and twin and twin.benchmark.function is benchmark.function:
                continue  # Two of its grids differed only in what `--param` has replaced.
            # Two frameworks may share an id only if no backend runs them both.
            keys = {(case.id, backend) for backend in able}
            if keys & taken:
                raise ValueError(f"two cases have the id {case.id}")
            taken |= keys
            cases[case.id, benchmark.framework] = case
    return cases


def _cases_of(
    benchmark: api.Benchmark, root: Path, file: str, sweep: Sweep
) -> Iterator[LoadedCase]:
    declared = {
        name: [(without_root(label, root), value) for label, value in axis]
        for name, axis in axes_of(benchmark.params).items()
    }
    axes, sweep_error = dict(declared), None
    usual = {name: [label for label, _ in declared[name]] for name in sweep if name in declared}
    for name in usual:
        named = isinstance(benchmark.params[name], Mapping)
        try:
            axes[name] = overridden(name, declared[name], sweep[name], named=named)
        except ValueError as error:
            sweep_error = f"--param for {benchmark.name}: {error}"
    for labels, values in expand(axes):
        swept = any(labels[name] not in usual[name] for name in usual)
        identity = case_id(file, benchmark.name, labels)
        yield LoadedCase(identity, benchmark, labels, values, swept, sweep_error)


def _describe(case: LoadedCase, file: str, hashes: dict[str, str]) -> ListedCase:
    benchmark = case.benchmark
    fields = {
        "id": case.id,
        "file": file,
        "line": benchmark.line,
        "benchmark": benchmark.name,
        "params": case.labels,
        "framework": benchmark.framework,
        "tags": benchmark.tags,
        "threshold": benchmark.threshold,
        "output": benchmark.output,
        "tolerance": benchmark.tolerance,
        "cold": benchmark.cold,
        "swept": case.swept,
        **hashes,
    }
    return {"case": fields, "backends": benchmark.backends, "sweep_error": case.sweep_error}


def module_name(root: Path, path: Path) -> str:
    """Choose a dotted name, so that relative imports work and files of one name do not clash."""
    if not path.with_name("__init__.py").exists() and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # This makes `import helpers` work, as in a script.
    roots = [Path(entry) for entry in sys.path if Path(entry) in path.parents]
    inside = [folder for folder in roots if folder != path.parent and folder.is_relative_to(root)]
    nearest = max(inside, key=lambda folder: len(folder.parts), default=root)
    if not inside and str(root) not in sys.path:
        sys.path.append(str(root))
    return ".".join(path.relative_to(nearest).with_suffix("").parts)
