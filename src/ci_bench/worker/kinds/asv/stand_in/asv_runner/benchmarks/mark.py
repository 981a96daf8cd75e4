"""asv's decorators. Each only sets attributes, which a benchmark could also set by hand."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Decorator = Callable[[Any], Any]


class SkipNotImplemented(NotImplementedError):
    """A benchmark raises this to be skipped."""


def benchmark(**attributes: Any) -> Decorator:
    def with_attributes(target: Any) -> Any:
        marked = target if isinstance(target, type) else _wrapped(target)
        for name, value in attributes.items():
            setattr(marked, name, value)
        return marked

    return with_attributes


def _wrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    """Several benchmarks may be made of one function, so that must keep its own attributes."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    return call


def parameterize(param_dict: Mapping[str, Sequence[Any]]) -> Decorator:
    axes = list(param_dict.values())

    def with_grid(target: Any) -> Any:
        target.params = axes[0] if len(axes) == 1 else axes
        target.param_names = list(param_dict)
        return target

    return with_grid


def timeout_at(seconds: float) -> Decorator:
    return benchmark(timeout=seconds)


def skip_params_if(skip_params_list: Sequence[Any], condition: object) -> Decorator:
    return benchmark(skip_params=skip_params_list) if condition else benchmark()


def skip_for_params(skip_params_list: Sequence[Any]) -> Decorator:
    return benchmark(skip_params=skip_params_list)


def skip_benchmark_if(condition: object) -> Decorator:
    return skip_benchmark if condition else benchmark()


def skip_benchmark(func: Any) -> Any:
    if isinstance(func, type):  # asv hides a class by turning it into a function.
        func = _wrapped(func)
    return benchmark(skip_benchmark=True)(func)


parameterize_class_with = parameterize_func_with = parameterize
timeout_class_at = timeout_func_at = timeout_at
