"""The flags, hooks, marks and session of pytest-benchmark and pytest-codspeed.

Neither plugin is ever loaded. Both save files, and pytest-benchmark runs git as it starts.
"""

import logging
from types import SimpleNamespace
from typing import Any

import pytest

from ci_bench.worker.kinds.pytest.fixture import DEFAULT_OPTIONS, RESULTS
from ci_bench.worker.kinds.pytest.kind import NAMES

REPLACED = (
    *("benchmark", "pytest_benchmark", "pytest_benchmark.plugin"),
    *("codspeed", "pytest_codspeed", "pytest_codspeed.plugin"),
)

_SWITCHES = (
    *("disable-gc", "skip", "disable", "enable", "only"),
    *("autosave", "save-data", "verbose", "quiet"),
)
# A conftest may read these, so each has the default that the plugin gives it.
_WITH_A_VALUE = {
    **{"min-time": 5e-6, "max-time": 1.0, "min-rounds": 5, "confidence": 0.99},
    **{"calibration-precision": 10, "warmup-iterations": 100_000, "cprofile-top": 25},
    **{"storage": "file://./.benchmarks", "sort": "min", "group-by": "group", "name": "normal"},
    **dict.fromkeys(("precision", "timer", "save", "json", "cprofile", "cprofile-loops")),
    **dict.fromkeys(("columns", "time-unit")),
}
_WITH_OR_WITHOUT = ("warmup", "compare", "cprofile-dump", "netrc", "histogram")
_OF_CODSPEED = {"mode": str, "warmup-time": float, "max-time": float, "max-rounds": int}


class _Name:
    """Takes up a plugin's name, so that pytest does not load that plugin."""


class _Hooks:
    """Declares pytest-benchmark's hooks, uncalled, so that a conftest may implement them."""

    @pytest.hookspec
    def _declared(
        self, config: object, unit: object, benchmarks: object, best: object, worst: object,
        sort: object, machine_info: object, commit_info: object, group_by: object,
        include_data: object, output_json: object, benchmarksession: object,
        compared_benchmark: object,
    ) -> None:  # fmt: skip
        """Accept every argument that any of the hooks has."""

    pytest_benchmark_scale_unit = pytest_benchmark_group_stats = _declared
    pytest_benchmark_generate_machine_info = pytest_benchmark_update_machine_info = _declared
    pytest_benchmark_generate_commit_info = pytest_benchmark_update_commit_info = _declared
    pytest_benchmark_generate_json = pytest_benchmark_update_json = _declared
    pytest_benchmark_compare_machine_info = _declared


class BenchmarkSession:
    """What a conftest finds in `config._benchmarksession`. Its options have no effect."""

    disabled = False

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.benchmarks = config.stash.setdefault(RESULTS, [])
        self.options = dict(DEFAULT_OPTIONS)
        self.logger = logging.getLogger("pytest_benchmark")
        for name, value in vars(config.option).items():
            if name.startswith("benchmark_"):
                setattr(self, name.removeprefix("benchmark_"), value)


class StandIn:
    """A plugin that takes the place of both."""

    def pytest_addoption(
        self, parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager
    ) -> None:
        for name in REPLACED:
            pluginmanager.register(_Name(), name)
        add = parser.getgroup("benchmark").addoption
        for name in _SWITCHES:
            add(f"--benchmark-{name}", action="store_true")
        for name, default in _WITH_A_VALUE.items():
            add(f"--benchmark-{name}", default=default, type=type(default) if default else str)
        for name in _WITH_OR_WITHOUT:
            add(f"--benchmark-{name}", nargs="?")
        add("--benchmark-compare-fail", nargs="+")
        add("--codspeed", action="store_true")
        for name, kind in _OF_CODSPEED.items():
            add(f"--codspeed-{name}", type=kind)

    def pytest_addhooks(self, pluginmanager: pytest.PytestPluginManager) -> None:
        pluginmanager.add_hookspecs(_Hooks)

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        for name in NAMES:
            config.addinivalue_line("markers", f"{name}: a test that is timed")
        session = vars(config)["_benchmarksession"] = BenchmarkSession(config)
        config.pluginmanager.register(session, "pytest-benchmark")
        config.pluginmanager.register(_CodSpeed(), "codspeed_plugin")


class _CodSpeed:
    """What a conftest finds under the name of pytest-codspeed's running plugin."""

    is_codspeed_enabled, mode = True, SimpleNamespace(name="WallTime", value="walltime")


def withdraw_session(config: Any) -> None:
    """Keep a conftest's last hooks from writing a report of one worker's few results."""
    if isinstance(getattr(config, "_benchmarksession", None), BenchmarkSession):
        del config._benchmarksession
