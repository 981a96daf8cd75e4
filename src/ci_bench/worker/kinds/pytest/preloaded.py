"""Importing this imports pytest and its installed plugins, once for all the forks of a server."""

import contextlib
import importlib.util
import os
from importlib import metadata

from _pytest.config import default_plugins

from ci_bench.worker.imports import is_installed
from ci_bench.worker.kinds.pytest import stand_in_modules, suite  # noqa: F401
from ci_bench.worker.kinds.pytest.stand_in import REPLACED


def _import_plugins() -> None:
    for plugin in metadata.entry_points(group="pytest11"):
        with contextlib.suppress(Exception):  # pytest reports the error if it needs the plugin.
            spec = importlib.util.find_spec(plugin.module.partition(".")[0])
            # A plugin in a checkout may differ between the sides, so each imports its own.
            if plugin.name not in REPLACED and spec and is_installed(spec.origin or ""):
                plugin.load()


for _name in default_plugins:
    importlib.import_module(f"_pytest.{_name}")
stand_in_modules.install()  # Other plugins may build on those that it stands in for.
if not os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
    _import_plugins()
