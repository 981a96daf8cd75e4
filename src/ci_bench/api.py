"""What a benchmark file imports."""

import contextlib
import functools
import math
import numbers
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NoReturn, TypeVar, cast, get_args

Framework = Literal["torch", "mlx", "python"]
OutputRule = Literal["flag", "match", "ignore"]
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Metric:
    """A measure besides time. `read(result, seconds)` runs after the clock has stopped."""

    name: str
    read: Callable[[Any, float], float]
    _: KW_ONLY
    unit: str
    higher_is_better: bool


@dataclass(frozen=True)
class Call:
    """What a benchmark returns when a bare callable is not enough.

    `function(*args, **kwargs)` is timed, with whatever its result leaves to do: iterators are
    drained, and futures and coroutines waited for. `reset` runs untimed before each call, and
    `teardown` after the last. `state` is evaluated with each result, and updated by compiled MLX
    modes. `check` is shown one result, and asserts or returns whether it is right. `flops` and
    `bytes_moved` are the work of one call.
    """

    function: Callable[..., Any]
    _: KW_ONLY
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    reset: Callable[[], object] | None = None
    teardown: Callable[[], object] | None = None
    state: Any = None
    metrics: Sequence[Metric] = ()
    check: Callable[[Any], object] | None = None
    flops: float | None = None
    bytes_moved: float | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"Call needs a function to time, not {type(self.function).__name__}")
        if not isinstance(self.args, tuple | list):
            # A lone tensor would be unpacked row by row.
            raise TypeError("Call's args must be a tuple: write args=(x,)")
        if not (self.check is None or callable(self.check)):
            raise TypeError("Call's check must be a function of the result")
        for name, work in (("flops", self.flops), ("bytes_moved", self.bytes_moved)):
            if not (work is None or (isinstance(work, numbers.Real) and 0 <= work < math.inf)):
                raise ValueError(f"Call's {name} must be a number of at least 0, not {work!r}")
        names = [metric.name for metric in self.metrics]
        if len(set(names)) < len(names):
            raise ValueError(f"each metric needs a name of its own, but these are {names}")


@dataclass(frozen=True)
class Benchmark:
    function: Callable[..., Any]
    framework: Framework
    name: str
    params: Mapping[str, Iterable[Any]]
    backends: tuple[str, ...] | None
    tags: tuple[str, ...]
    threshold: float | None
    output: OutputRule
    tolerance: float | None
    cold: bool
    module: str
    line: int
    """Where it is declared."""


class Skipped(BaseException):
    """Not an `Exception`, so that a benchmark's own handlers let it pass."""


declared: list[Benchmark] = []


def benchmark(
    *misplaced: object,
    framework: Framework | None = None,
    params: Mapping[str, Iterable[Any]] | None = None,
    name: str | None = None,
    backends: Iterable[str] | None = None,
    tags: Iterable[str] = (),
    threshold: float | None = None,
    output: OutputRule = "flag",
    tolerance: float | None = None,
    cold: bool = False,
) -> Callable[[Function], Function]:
    """Declare `function(device, **params)`, which prepares inputs and returns what to time.

    With `cold`, that is called once in each fresh process, which has empty compile caches.
    """
    if misplaced or framework is None or framework not in get_args(Framework):
        raise TypeError('write @benchmark(framework="torch"), or "mlx" or "python"')
    if threshold is not None and not (isinstance(threshold, float) and 0 < threshold < 1):
        raise ValueError(f"threshold is a fraction, such as 0.05 for 5%, not {threshold!r}")
    if output not in get_args(OutputRule):
        raise ValueError(f'output is "flag", "match" or "ignore", not {output!r}')
    if tolerance is not None and not (isinstance(tolerance, int | float) and 0 <= tolerance < 1):
        raise ValueError(f"tolerance is a fraction, such as 1e-3, not {tolerance!r}")
    if not isinstance(cold, bool):
        raise TypeError(f"cold is True or False, not {cold!r}")
    if params is not None and not isinstance(params, Mapping):
        raise TypeError('params maps each name to its values, such as {"length": [128, 1024]}')

    def declare(function: Function) -> Function:
        # The top-level statement that led here, so that a helper may declare for a file.
        frame = sys._getframe(1)
        while frame.f_code.co_name != "<module>" and frame.f_back:
            frame = frame.f_back
        declared.append(
            Benchmark(
                function=function,
                framework=framework,
                name=str(name or function.__name__),
                params=params or {},
                backends=None if backends is None else _names(backends),
                tags=_names(tags),
                threshold=threshold,
                output=output,
                tolerance=tolerance,
                cold=cold,
                module=frame.f_globals.get("__name__", ""),
                line=frame.f_lineno,
            )
        )
        return function

    return declare


def _names(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def skip(reason: str) -> NoReturn:
    """Skip this case; at the top of a file, the whole file; in a `check`, only the check."""
    raise Skipped(reason)


OnLap = Callable[[str, tuple[Any, ...]], None]
on_lap: OnLap | None = None
"""A worker sets this. Anywhere else a lap is an empty call, which a compiler traces away."""


def lap(name: str, /, *lazy_values: Any) -> None:
    """End a phase of the timed call, once the device is idle and `lazy_values` are computed.

    The phase began with the call, or with the lap before. Laps of the same name are added up, and
    the time after the last is the phase `rest`. Outside a timed call, this does nothing.
    """
    if on_lap is not None:
        on_lap(name, lazy_values)


def shared(function: Function) -> Function:
    """Run a set-up once in each worker for each choice of arguments."""
    # Not functools.cache: an MLX device, or a list from a grid, has no hash.
    built: list[tuple[object, Any]] = []

    @functools.wraps(function)
    def build_once(*args: Any, **kwargs: Any) -> Any:
        for arguments, value in built:
            with contextlib.suppress(ValueError, RuntimeError):  # Two arrays have no one answer.
                if arguments == (args, kwargs):
                    return value
        value = function(*args, **kwargs)
        built.append(((args, kwargs), value))
        return value

    return cast(Function, build_once)
