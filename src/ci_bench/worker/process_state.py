"""What holds for a whole worker process: its environment, its global settings, its fork safety."""

import os
from pathlib import Path

from ci_bench.worker.backends import DEVICE_KINDS
from ci_bench.worker.frameworks.registry import ARRAY_FRAMEWORKS, loaded_frameworks

_READ_ONCE = (
    *(prefix for kind in DEVICE_KINDS for prefix in kind.variable_prefixes),
    *(prefix for framework in ARRAY_FRAMEWORKS for prefix in framework.variable_prefixes),
)


def worker_variables() -> dict[str, str]:
    """Return the environment variables that devices and frameworks need in every worker."""
    variables: dict[str, str] = {}
    for kind in DEVICE_KINDS:
        variables |= kind.worker_variables()
    for framework in ARRAY_FRAMEWORKS:
        variables |= framework.worker_variables
    return variables


def cache_variables(compile_cache: Path, extensions: Path | None) -> dict[str, str]:
    """Return the environment variables that keep one side's compiled code in its own folders.

    Without a folder for `extensions`, they are built where the user's own runs build them.
    """
    variables: dict[str, str] = {}
    for framework in ARRAY_FRAMEWORKS:
        variables |= framework.cache_variables(compile_cache, extensions)
    return variables


def empty_cache_variables(folder: Path, framework: str) -> dict[str, str]:
    """Return the environment variables that give a cold case of that framework empty caches."""
    variables: dict[str, str] = {}
    for kind in DEVICE_KINDS:
        variables |= kind.empty_cache_variables(folder)
    for one in ARRAY_FRAMEWORKS:
        variables |= one.empty_cache_variables(folder, is_timed=one.name == framework)
    return variables


def only_device(device_id: int) -> dict[str, str]:
    """Return the environment variables that show code which chooses its own device one GPU."""
    variables: dict[str, str] = {}
    for kind in DEVICE_KINDS:
        variables |= kind.only_device(device_id)
    return variables


def prepare_frameworks() -> None:
    for framework in ARRAY_FRAMEWORKS:
        framework.prepare_worker()


def can_fork() -> bool:
    """Tell whether a fork of this process could still use every device."""
    return all(framework.can_fork() for framework in loaded_frameworks())


def framework_settings() -> dict[str, object] | None:
    """Return the global settings of the loaded frameworks, or None if none is loaded."""
    return {framework.name: framework.settings() for framework in loaded_frameworks()} or None


def settings_differ(before: dict[str, object]) -> bool:
    """Tell whether they have changed since `before`. Importing a framework is no change."""
    earlier = ((one, before.get(one.name, one.settings_at_import)) for one in loaded_frameworks())
    return any(settings is not None and one.settings() != settings for one, settings in earlier)


class Snapshot:
    """The state before some code runs, to tell afterwards whether it would affect other code."""

    def __init__(self) -> None:
        self._variables, self._settings = _variables_read_once(), framework_settings()

    def changes(self) -> dict[str, bool]:
        return {
            "sets_variables": _variables_read_once() != self._variables,
            "sets_settings": settings_differ(self._settings or {}),
        }


def _variables_read_once() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(_READ_ONCE)}
