"""Overruling those of a project's pytest options that would spoil timing or write files."""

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
