"""The modules of pytest-benchmark and pytest-codspeed, for the suites that import them.

An installed plugin keeps its modules, but with our fixture in place of its own. For one that is not
installed, the modules are made up. So a suite gets the same fixture either way.
"""

import functools
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

import pytest

from ci_bench.worker.frameworks.after_import import after_import
from ci_bench.worker.kinds.pytest import fixture
from ci_bench.worker.kinds.pytest.stand_in import BenchmarkSession

_CLASS = {"BenchmarkFixture": fixture.BenchmarkFixture}
_FIXTURES = {**_CLASS, "benchmark": fixture.benchmark}
_ALWAYS_OURS: dict[str, dict[str, object]] = {
    "pytest_benchmark.fixture": {**_CLASS, "FixtureAlreadyUsed": fixture.FixtureAlreadyUsed},
    "pytest_benchmark.plugin": {**_FIXTURES, "benchmark_weave": fixture.benchmark_weave},
    "pytest_codspeed": {**_CLASS},
    "pytest_codspeed.plugin": {**_FIXTURES, "codspeed_benchmark": fixture.codspeed_benchmark},
}


class PytestBenchmarkWarning(pytest.PytestWarning):
    """A project's `filterwarnings` may name this."""


class PerformanceRegression(Exception):
    pass


# The versions are those whose fixtures ours follows.
_IF_NOT_INSTALLED: dict[str, dict[str, object]] = {
    "pytest_benchmark": {"__version__": "5.3.1"},
    "pytest_benchmark.logger": {"PytestBenchmarkWarning": PytestBenchmarkWarning},
    "pytest_benchmark.session": {
        "BenchmarkSession": BenchmarkSession,
        "PerformanceRegression": PerformanceRegression,
    },
    "pytest_codspeed": {"__version__": "5.1.0"},
    "pytest_codspeed.plugin": {
        "get_plugin": lambda config: config.pluginmanager.get_plugin("codspeed_plugin")
    },
}
_SUBMODULES = {
    "pytest_benchmark": (
        *("cli", "csv", "fixture", "histogram", "hookspec", "logger", "plugin", "session"),
        *("stats", "storage", "table", "timers", "utils"),
    ),
    "pytest_benchmark.storage": ("elasticsearch", "file"),
    "pytest_codspeed": ("config", "instruments", "plugin", "utils"),
    "pytest_codspeed.instruments": ("analysis", "walltime"),
}


@functools.cache
def install() -> None:
    # It comes last, so it is asked only for what is not installed.
    sys.meta_path.append(_Maker())
    for name in _ALWAYS_OURS.keys() | _SUBMODULES.keys():
        after_import(name, _adapt)


def _adapt(module: ModuleType) -> None:
    vars(module).update(_ALWAYS_OURS.get(module.__name__, {}))
    vars(module).setdefault("__getattr__", functools.partial(_submodule, module.__name__))


def _submodule(package: str, name: str) -> ModuleType:
    """Serve `pytest_benchmark.fixture` to a file that imports only the package.

    Under the real plugin that works, because the plugin has imported its submodules by then.
    """
    if name not in _SUBMODULES.get(package, ()):
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return importlib.import_module(f"{package}.{name}")


class _Maker:
    """Finds and loads the modules of a plugin that is not installed."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, own = name.rpartition(".")
        if own in (_SUBMODULES.get(package, ()) if package else _SUBMODULES):
            return ModuleSpec(name, _Loader(), is_package=name in _SUBMODULES)  # type: ignore[arg-type]
        return None


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        vars(module).update(_IF_NOT_INSTALLED.get(name, {}))
        vars(module)["__getattr__"] = functools.partial(_attribute, name)


def _attribute(module: str, name: str) -> object:
    is_a_hook = name.startswith("pytest_")  # pytest asks each plugin for these.
    if name in _SUBMODULES.get(module, ()) or "." not in module or is_a_hook or name[0] == "_":
        return _submodule(module, name)
    return _Absent(name, (), {"__module__": module})


class _Absent(type):
    """Stands for a part of a plugin's reporting, which a conftest imports for hooks that never run.

    It can be subclassed, patched and named in annotations, but not called.
    """

    def __getattr__(cls, name: str) -> Any:
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        return _Absent(f"{cls.__name__}.{name}", (), {"__module__": cls.__module__})

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        original = next(one for one in reversed(cls.__mro__) if isinstance(one, _Absent))
        plugin = original.__module__.partition(".")[0].replace("_", "-")
        raise ImportError(f"ci-bench has no stand-in for {original.__name__}: install {plugin}")
