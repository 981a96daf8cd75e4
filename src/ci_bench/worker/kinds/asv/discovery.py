"""Finding the benchmarks of an imported module, and their cases, by asv's rules."""

import inspect
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from ci_bench.worker.kinds.asv import names
from ci_bench.worker.parameters import MAX_CASES, MAX_ID_LENGTH, Sweep, overridden, without_root
from ci_bench.worker.source_hash import digest

Function = Callable[..., Any]


@dataclass(frozen=True)
class Benchmark:
    name: str
    type: names.BenchmarkType
    module: ModuleType
    attribute: str
    """Its name in its class, or else in the module."""
    class_name: str | None

    def instantiate(self) -> "Instance":
        if self.class_name is None:
            return Instance((getattr(self.module, self.attribute), self.module))
        owner = getattr(self.module, self.class_name)()
        return Instance((getattr(owner, self.attribute), owner, self.module))


@dataclass(frozen=True)
class Instance:
    """A benchmark with an object of its class, as one of asv's processes has it."""

    sources: tuple[Any, ...]
    """Where its attributes are looked up: the function, any object, and then the module."""

    @property
    def function(self) -> Function:
        function: Function = self.sources[0]
        return function

    def get(self, attribute: str, default: Any = None) -> Any:
        values = (getattr(source, attribute, None) for source in self.sources)
        return next((value for value in values if value is not None), default)

    @property
    def setups(self) -> list[Function]:
        return self._hooks("setup")[::-1]

    @property
    def teardowns(self) -> list[Function]:
        return self._hooks("teardown")

    def _hooks(self, name: str) -> list[Function]:
        """Find them in any letter case, as in `setUp`."""
        keys = ((one, key) for one in self.sources for key in dir(one) if key.lower() == name)
        return [hook for source, key in keys if (hook := getattr(source, key)) is not None]


@dataclass(frozen=True)
class Case:
    benchmark: Benchmark
    values: tuple[Any, ...]
    labels: dict[str, Any]
    swept: bool
    sweep_error: str | None


def cases_in(module: ModuleType, root: Path, file: str, sweep: Sweep) -> dict[str, Case]:
    """Return the module's cases by id. Like asv, take the classes that it imports too."""
    benchmarks: dict[str, Benchmark] = {}
    for benchmark in _benchmarks_in(module):
        benchmarks.setdefault(benchmark.name, benchmark)
    return {
        f"{file}::{title}": case
        for benchmark in benchmarks.values()
        for title, case in _cases_of(benchmark, root, sweep)
    }


def _benchmarks_in(module: ModuleType) -> Iterator[Benchmark]:
    for key, value in list(vars(module).items()):
        if key.startswith("_"):
            continue
        if inspect.isclass(value) and not inspect.isabstract(value):
            for attribute, member in inspect.getmembers(value):
                if inspect.isfunction(member) or inspect.ismethod(member):
                    yield from _as_benchmark(member, module, attribute, key)
        elif inspect.isfunction(value):
            yield from _as_benchmark(value, module, key, None)


def _as_benchmark(
    function: Function, module: ModuleType, attribute: str, class_name: str | None
) -> Iterator[Benchmark]:
    own_name = getattr(function, "benchmark_name", None)
    kind = names.type_of(own_name or attribute)
    if kind and not getattr(function, "skip_benchmark", False):
        last = (
            f"{vars(module)[class_name].__name__}.{attribute}" if class_name else function.__name__
        )
        name = own_name or ".".join([*module.__name__.split(".")[1:], last])
        yield Benchmark(name, kind, module, attribute, class_name)


def _cases_of(benchmark: Benchmark, root: Path, sweep: Sweep) -> Iterator[tuple[str, Case]]:
    declared = {
        name: list(zip(_written(values, root), values, strict=True))
        for name, values in _grid(benchmark).items()
    }
    axes, sweep_error = dict(declared), None
    for name in sweep.keys() & declared.keys():
        try:
            axes[name] = _overridden(name, declared[name], sweep[name], root)
        except ValueError as error:
            sweep_error = f"--param for {benchmark.name}: {error}"
    if math.prod(map(len, axes.values())) > MAX_CASES:
        raise ValueError(f"{benchmark.name} has over {MAX_CASES} cases, which is the limit")
    usual = [{text for text, _ in axis} for axis in declared.values()]
    for choice in itertools.product(*axes.values()):
        written, values = [text for text, _ in choice], tuple(value for _, value in choice)
        swept = any(text not in texts for text, texts in zip(written, usual, strict=True))
        case = Case(benchmark, values, names.labels_of(list(axes), written), swept, sweep_error)
        yield names.title_of(benchmark.name, written), case


def _grid(benchmark: Benchmark) -> dict[str, list[Any]]:
    instance = benchmark.instantiate()
    try:
        params, given = _in_order(instance.get("params", [])), instance.get("param_names", [])
        several = not params or isinstance(params[0], list | tuple)
        axes = list(map(_in_order, params)) if several else [params]
        numbered = names.numbered_names(len(axes))
        keys = [*map(str, given), *numbered[len(given) :]][: len(axes)]
    except TypeError as error:
        raise TypeError(f"params and param_names of {benchmark.name} must be lists") from error
    return dict(zip(keys if len(set(keys)) == len(keys) else numbered, axes, strict=True))


def _in_order(values: Any) -> list[Any]:
    """A set's order differs from process to process."""
    if isinstance(values, set | frozenset):
        return sorted(values, key=repr)
    return list(itertools.islice(values, MAX_CASES + 1))


def _written(values: Sequence[Any], root: Path) -> list[str]:
    """Write each value as asv does, and number those that look alike."""
    texts = [_text_of(value, root) for value in values]
    counts, seen = Counter(texts), Counter[str]()
    for index, text in enumerate(texts):
        if counts[text] > 1:
            texts[index] = f"{text} ({seen[text]})"
            seen[text] += 1
    return texts


def _text_of(value: Any, root: Path) -> str:
    """Write a value on one short line, in the same way in every process and checkout."""
    text = repr(value)
    if type(value) is set and value:
        text = f"{{{', '.join(map(repr, _in_order(value)))}}}"
    text = without_root(names.without_addresses(text), root)
    text = " ".join(text.split()) if "\n" in text else text
    return text if len(text) <= MAX_ID_LENGTH else f"{text[:60]}... {digest([text])}"


def _overridden(
    name: str, axis: list[tuple[str, Any]], texts: Sequence[str], root: Path
) -> list[tuple[str, Any]]:
    """Make the axis that `--param` asks for. A value that the grid has keeps its text."""
    labelled = [(names.labels_of([name], [text])[name], value) for text, value in axis]
    known = {id(value): text for text, value in axis}
    values = (value for _, value in overridden(name, labelled, texts, named=False))
    return list({known.get(id(one)) or _text_of(one, root): one for one in values}.items())
