"""The list of frameworks, and questions about all of them. It imports none of their libraries."""

from collections.abc import Collection
from typing import Any

from ci_bench.worker.frameworks.framework import ArrayFramework, Framework
from ci_bench.worker.frameworks.mlx import Mlx
from ci_bench.worker.frameworks.recorder import Vocabulary
from ci_bench.worker.frameworks.torch import Torch

ARRAY_FRAMEWORKS: tuple[ArrayFramework, ...] = (Torch(), Mlx())
PYTHON = Framework()
FRAMEWORKS: dict[str, Framework] = {one.name: one for one in (*ARRAY_FRAMEWORKS, PYTHON)}

LIBRARIES = tuple(one.name for one in ARRAY_FRAMEWORKS)
"""The frameworks that must be installed. Each name is also that of the package."""
SLOW_TO_IMPORT = tuple(one.module for one in ARRAY_FRAMEWORKS if one.is_slow_to_import)
"""The libraries that the fork server should import if a benchmark file names them."""
VERSION_FIELDS = tuple(field for one in ARRAY_FRAMEWORKS for field in one.version_fields)
"""The fields of a fingerprint that change when a framework is upgraded."""
VOCABULARY = Vocabulary._make(
    sum(names, ()) for names in zip(*(one.vocabulary for one in ARRAY_FRAMEWORKS), strict=True)
)
"""The vocabularies of all the frameworks together, since one call may use several."""


def loaded_frameworks() -> list[ArrayFramework]:
    """Return those that this process has imported. No other can have made an array."""
    return [one for one in ARRAY_FRAMEWORKS if one.is_loaded]


def framework_of_array(value: object) -> ArrayFramework | None:
    return next((one for one in loaded_frameworks() if isinstance(value, one.array_type)), None)


def framework_of_module(module: str | None) -> str | None:
    """Name the framework that is not installed, if this module could not be found."""
    return next((one.name for one in ARRAY_FRAMEWORKS if module in (one.name, one.module)), None)


def library_of_dtype(value: object) -> Any:
    """Return the module that names the dtypes like this one, or None if it is no dtype."""
    for framework in loaded_frameworks():
        if type(value) is getattr(framework.library, framework.dtype_class, None):
            return framework.library
    return None


def worth_preloading(imported: Collection[str], *, on_cpu: bool) -> list[str]:
    """Choose from the `imported` modules those that each worker would spend a second on.

    `on_cpu` promises that no worker will use a GPU.
    """
    slow = list(SLOW_TO_IMPORT)
    if on_cpu:
        slow += [module for one in ARRAY_FRAMEWORKS for module in one.slow_cpu_modules]
    return [module for module in slow if module in imported]
