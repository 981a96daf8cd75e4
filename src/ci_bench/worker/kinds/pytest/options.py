"""pytest's options: accepting pytest-benchmark's, and overruling those that spoil timing.

The real one is kept out even where it is installed: it runs git as it starts, and saves files.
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
    # Each test runs in this process, when it is asked for, whatever befell the last.
    **{"numprocesses": 0, "dist": "no", "distload": False, "tx": [], "looponfail": False},
    **{"maxfail": 0, "usepdb": False, "trace": False, "stepwise": False, "doctestmodules": False},
    **{"collectonly": False, "setuponly": False, "setupplan": False},
    **{"no_cov": True, "cov_source": [], "log_file": os.devnull},
    "randomly_reset_seed": False,  # Or base and head would get different inputs.
}


def command_line(files: Sequence[Path], arguments: Sequence[str], scratch: Path) -> list[str]:
    settings = {
        "cache_dir": scratch / "cache",
        "faulthandler_timeout": 0,
        "required_plugins": "",  # It may name pytest-benchmark.
    }
    return [
        f"--basetemp={scratch / 'temporary'}",  # First, or a last `--cov` would swallow a file.
        *map(argument_for, files),
        *arguments,
        "--capture=no",  # Or a crash would lose its last words.
        "--assert=plain",
        *(f"--override-ini={name}={value}" for name, value in settings.items()),
    ]


def argument_for(file: Path) -> str:
    """Relative, since pytest refuses brackets, which the checkout's own path may have."""
    return f"./{os.path.relpath(file)}"


class Overrides:
    """A plugin. It sets options and removes no plugin, whose flags would become errors."""

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        for name in ("cache_dir", "faulthandler_timeout"):
            parser.addini(name, "Known even where the project has turned its plugin off.")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Iterator[None]:
        _override(early_config.known_args_namespace)  # pytest-cov starts this early.
        # Only now, so that asserts are rewritten in tests but not, for a second, in all plugins.
        install_importhook(early_config)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        _override(config.option)
        yield

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """A test lasts for as long as it is measured, and each call has ci-bench's timeout."""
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
