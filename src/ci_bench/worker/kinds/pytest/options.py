"""pytest's command line, and overruling the options that would spoil timing."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest
from _pytest.assertion import install_importhook

_OPTIONS = {
    # A conftest may skip its benchmarks unless these ask for them.
    **{"benchmark_only": True, "benchmark_enable": True, "codspeed": True},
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
        "required_plugins": "",  # It may name a plugin that ci-bench stands in for.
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
        hook = install_importhook(early_config)
        # A conftest may ask to rewrite a preloaded package, and the warning may be an error.
        vars(hook)["_warn_already_imported"] = lambda name: None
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
