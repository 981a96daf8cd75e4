"""Telling which of the tests that pytest has collected are benchmarks, and of which form."""

import inspect
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any

import pytest

from ci_bench.worker.kinds.pytest import fixture
from ci_bench.worker.kinds.pytest.kind import NAMES


def is_benchmark(item: pytest.Function) -> bool:
    return uses_fixture(item) or fixture.mark_of(item) is not None


def uses_fixture(item: pytest.Function) -> bool:
    """Tell whether the test gets our fixture, and not another fixture or parameter of that name."""
    definitions = item._fixtureinfo.name2fixturedefs
    functions = [item.function, *(named[-1].func for named in definitions.values() if named)]
    asked_late = {name for one in functions for name in _asked_at_run_time(one)}
    return (
        any(_lead_to_ours(name, definitions.get(name, ())) for name in NAMES)
        or any(can_get_fixture(item, name) for name in asked_late - set(definitions))
        or any(map(_builds_ours, functions))
    )


def has_own_fixture(item: pytest.Function) -> bool:
    """Tell whether the project has put a fixture of its own, unrelated to ours, in its place."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return bool(set(NAMES) & set(item.fixturenames) - set(parameters)) and not uses_fixture(item)


def can_get_fixture(node: pytest.Item | pytest.Collector, name: str) -> bool:
    where: Any = node if pytest.version_tuple >= (8, 1) else node.nodeid
    return _lead_to_ours(name, node.session._fixturemanager.getfixturedefs(name, where) or ())


def fixtures_of(item: pytest.Function) -> list[Any]:
    return [one for named in item._fixtureinfo.name2fixturedefs.values() for one in named]


def code_of(function: Any) -> Any:
    return getattr(inspect.unwrap(function), "__code__", None)


def _lead_to_ours(name: str, definitions: Sequence[Any]) -> bool:
    """Tell whether the last of these fixtures, which is the nearest, is ours or wraps ours."""
    for definition in reversed(definitions):
        if definition.func.__module__ == fixture.__name__ or _builds_ours(definition.func):
            return True
        if name not in (*definition.argnames, *_asked_at_run_time(definition.func)):
            break
    return False


def _asked_at_run_time(function: object) -> set[str]:
    codes = (code for code in _codes_in(function) if "getfixturevalue" in code.co_names)
    return {name for code in codes for name in NAMES if name in code.co_consts}


def _builds_ours(function: Any) -> bool:
    """Tell whether the function names our class or a subclass, other than in its annotations."""
    known = getattr(inspect.unwrap(function), "__globals__", {})
    values = (known.get(name) for code in _codes_in(function) for name in code.co_names)
    # `isinstance` would ask each value for its `__class__`, which wakes a lazy proxy.
    classes: list[Any] = [one for one in values if issubclass(type(one), type)]
    return any(fixture.BenchmarkFixture in one.__mro__ for one in classes)


def _codes_in(function: object) -> Iterator[CodeType]:
    """Give the code of the function, of its decorator's wrapper, and of the functions in those."""
    codes = [one for one in {code_of(function), getattr(function, "__code__", None)} if one]
    for code in codes:
        yield code
        codes += (one for one in code.co_consts if isinstance(one, CodeType))
