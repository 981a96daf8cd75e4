"""A plugin in pytest-benchmark's place, so that settings and conftests written for it load.

The real one is kept out even where it is installed: it runs git as it starts, and saves files.
"""

import pytest

_SWITCHES = (
    *("disable-gc", "skip", "disable", "enable", "only"),
    *("autosave", "save-data", "verbose", "quiet"),
)
_WITH_A_VALUE = (
    *("min-time", "max-time", "min-rounds", "precision", "confidence", "timer"),
    *("calibration-precision", "warmup-iterations", "save", "json", "cprofile", "cprofile-loops"),
    *("cprofile-top", "storage", "sort", "group-by", "columns", "name", "time-unit"),
)
_WITH_OR_WITHOUT = ("warmup", "compare", "cprofile-dump", "netrc", "histogram")
REPLACED = ("benchmark", "pytest_benchmark", "pytest_benchmark.plugin")


class _Name:
    """pytest loads no plugin under a name that is taken."""


class _Hooks:
    """Never called. pytest refuses a conftest that implements a hook which nobody declares."""

    @pytest.hookspec
    def _declared(
        self, config: object, unit: object, benchmarks: object, best: object, worst: object,
        sort: object, machine_info: object, commit_info: object, group_by: object,
        include_data: object, output_json: object, benchmarksession: object,
        compared_benchmark: object,
    ) -> None:  # fmt: skip
        """With every argument that any of them has."""

    pytest_benchmark_scale_unit = pytest_benchmark_group_stats = _declared
    pytest_benchmark_generate_machine_info = pytest_benchmark_update_machine_info = _declared
    pytest_benchmark_generate_commit_info = pytest_benchmark_update_commit_info = _declared
    pytest_benchmark_generate_json = pytest_benchmark_update_json = _declared
    pytest_benchmark_compare_machine_info = _declared


class StandIn:
    def pytest_addoption(
        self, parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager
    ) -> None:
        for name in REPLACED:
            pluginmanager.register(_Name(), name)
        add = parser.getgroup("benchmark").addoption
        for name in _SWITCHES:
            add(f"--benchmark-{name}", action="store_true")
        for name in _WITH_A_VALUE:
            add(f"--benchmark-{name}")
        for name in _WITH_OR_WITHOUT:
            add(f"--benchmark-{name}", nargs="?")
        add("--benchmark-compare-fail", nargs="+")

    def pytest_addhooks(self, pluginmanager: pytest.PytestPluginManager) -> None:
        pluginmanager.add_hookspecs(_Hooks)

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "benchmark: a test that is timed")
