"""pytest's options: accepting pytest-benchmark's, and overruling those that spoil timing.

pytest-benchmark itself is never loaded, because it runs git as it starts, and saves files.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest
from _pytest.assertion import install_importhook

_OPTIONS = {
    # A conftest may skip its benchmarks unless these ask for them.
    **{"benchmark_only": True, "benchmark_enable": True},
    **{"benchmark_skip": False, "benchmark_disable": False},
    # Each test runs in this process, when it is asked for, even if the previous one failed.
    **{"numprocesses": 0, "dist": "no", "distload": False, "tx": [], "looponfail": False},
    **{"maxfail": 0, "usepdb": False, "trace": False, "stepwise": False, "doctestmodules": False},
    **{"collectonly": False, "setuponly": False, "setupplan": False},
    **{"no_cov": True, "cov_source": [], "log_file": os.devnull},
    "randomly_reset_seed": False,  # Otherwise base and head would get different inputs.
}


def command_line(files: Sequence[Path], arguments: Sequence[str], scratch: Path) -> list[str]:
    settings = {
        "cache_dir": scratch / "cache",
        "faulthandler_timeout": 0,
        "required_plugins": "",  # It may name pytest-benchmark.
    }
    return [
        f"--basetemp={scratch / 'temporary'}",  # It keeps a trailing `--cov` off the files.
        *map(argument_for, files),
        *arguments,
        "--capture=no",  # Otherwise the output before a crash would be lost.
        "--assert=plain",
        *(f"--override-ini={name}={value}" for name, value in settings.items()),
    ]


def argument_for(file: Path) -> str:
    """Make the path relative: pytest refuses brackets, and the checkout's path may have some."""
    return f"./{os.path.relpath(file)}"


class Overrides:
    """A plugin that overrules options. Removing other plugins would make their flags errors."""

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        for name in ("cache_dir", "faulthandler_timeout"):
            parser.addini(name, "Known even where the project has turned its plugin off.")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Iterator[None]:
        _override(early_config.known_args_namespace)  # pytest-cov starts this early.
        # This comes late so that it rewrites only the tests. The plugins would take a second.
        install_importhook(early_config)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        _override(config.option)
        yield

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """Turn pytest-timeout off. A test lasts while it is measured, and calls have our limit."""
        return True


def _override(options: object) -> None:
    vars(options).update({name: one for name, one in _OPTIONS.items() if hasattr(options, name)})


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


class StandIn:
    """A plugin that accepts the flags, hooks and mark of pytest-benchmark in its place."""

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
