"""Taking over `triton.testing`: its reports are noted and not run, and its timers become ours."""

import contextlib
import copy
import functools
import importlib
import inspect
import math
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CellType, FrameType, ModuleType
from typing import Any

from ci_bench import api
from ci_bench.worker.clock import perf_counter
from ci_bench.worker.frameworks.after_import import after_import

OnTimer = Callable[[api.Call], float]
"""It is given what a benchmark hands to `do_bench`, and returns the seconds of one call."""

_TIMERS = ("do_bench", "do_bench_cudagraph", "do_bench_proton", "do_bench_cudagraph_proton")
_TUNERS = re.compile(r"autotun|_inductor")
"""The modules that time kernels in order to choose one. They keep Triton's own timers."""


@dataclass(frozen=True)
class Report:
    """A function with its `Benchmark` objects, as they were when the file ran or defined it."""

    function: Callable[..., Any]
    plots: list[Any]
    keywords: dict[str, Any] = field(default_factory=dict)
    """The further arguments that `run` was given for the function."""
    was_run: bool = False
    variables: dict[str, Any] = field(default_factory=dict)
    cells: list[tuple[CellType, Any]] = field(default_factory=list)
    """With `variables`, what the function saw then. A loop around `run` has moved on since."""


class Interception:
    def __init__(self) -> None:
        self.reports: dict[str, list[Report]] = {}
        """By the absolute path of the file whose top level led to them."""
        self._on_timer: OnTimer = time_one_call
        after_import("triton.testing", self._take_over)

    def call(self, report: Report, arguments: dict[str, Any], on_timer: OnTimer) -> Any:
        """Call a report's function for one point and line."""
        getattr(inspect.unwrap(report.function), "__globals__", {}).update(report.variables)
        for cell, value in report.cells:
            cell.cell_contents = value
        with self._timing_with(on_timer):
            return report.function(**arguments)

    @contextlib.contextmanager
    def _timing_with(self, on_timer: OnTimer) -> Iterator[None]:
        earlier, self._on_timer = self._on_timer, on_timer
        try:
            yield
        finally:
            self._on_timer = earlier

    def _take_over(self, testing: ModuleType) -> None:
        for name in _TIMERS:
            if hasattr(testing, name):
                setattr(testing, name, self._timer_like(getattr(testing, name)))
        define, run = testing.Mark.__init__, inspect.signature(testing.Mark.run)

        def note_definition(mark: Any, *args: Any, **kwargs: Any) -> None:
            define(mark, *args, **kwargs)
            self._note(Report(mark.fn, _plots_of(mark)))

        def note_run(mark: Any, *args: Any, **kwargs: Any) -> Any:
            given = run.bind(mark, *args, **kwargs).arguments
            keywords = dict(given.get("kwargs", {}))
            for name in ("diff_col", "save_precision"):  # These are for the table.
                keywords.pop(name, None)
            plots = [copy.copy(plot) for plot in _plots_of(mark)]
            self._note(Report(mark.fn, plots, keywords, True, *_scope_of(mark.fn)))
            if not given.get("return_df"):
                return None
            tables = list(map(_empty_table, plots))
            return tables if isinstance(mark.benchmarks, list | tuple) else tables[0]

        testing.Mark.__init__, testing.Mark.run = note_definition, note_run

    def _note(self, report: Report) -> None:
        top = next((one for one in _callers() if one.f_code.co_name == "<module>"), None)
        if top:
            self.reports.setdefault(top.f_code.co_filename, []).append(report)

    def _timer_like(self, original: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(original)

        @functools.wraps(original)
        def timer(*args: Any, **kwargs: Any) -> Any:
            if self._is_tuning():
                return original(*args, **kwargs)
            given, on_timer = signature.bind(*args, **kwargs).arguments, self._on_timer
            with self._timing_with(time_one_call):  # The callable may use a timer itself.
                milliseconds = 1000 * on_timer(_as_call(given["fn"], given.get("grad_to_none")))
            if (quantiles := given.get("quantiles")) is not None:
                return milliseconds if len(quantiles) == 1 else [milliseconds] * len(quantiles)
            return [milliseconds] if given.get("return_mode") == "all" else milliseconds

        return timer

    def _is_tuning(self) -> bool:
        others = (one for one in _callers() if one.f_code.co_filename not in self.reports)
        return any(_TUNERS.search(str(frame.f_globals.get("__name__"))) for frame in others)


def time_one_call(call: api.Call) -> float:
    """Stand in for a timer whose answer is not judged, since its caller may rely on the call."""
    started = perf_counter()
    call.function()
    return max(perf_counter() - started, 1e-9)


def _as_call(function: Callable[[], Any], with_gradients: Any) -> api.Call:
    if with_gradients is None:
        return api.Call(function)

    def drop_gradients() -> None:
        for tensor in with_gradients:
            tensor.grad = None

    return api.Call(function, reset=drop_gradients)


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def _plots_of(mark: Any) -> list[Any]:
    """Return the very list, if it is one, since a file may fill it after the definition."""
    if hasattr(mark.benchmarks, "x_names"):
        return [mark.benchmarks]
    if not isinstance(mark.benchmarks, list):
        mark.benchmarks = list(mark.benchmarks)
    plots: list[Any] = mark.benchmarks
    return plots


def _scope_of(function: Any) -> tuple[dict[str, Any], list[tuple[CellType, Any]]]:
    inner, cells = inspect.unwrap(function), []
    for cell in getattr(inner, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # It is still empty.
            cells.append((cell, cell.cell_contents))
    return dict(getattr(inner, "__globals__", {})), cells


def _empty_table(plot: Any) -> Any:
    """Make what `run` returns, with no results. Triton's versions name the columns in two ways."""
    columns = [*plot.line_names, *(f"{name} ({plot.ylabel})" for name in plot.line_names)]
    points = [x if isinstance(x, list | tuple) else [x] * len(plot.x_names) for x in plot.x_vals]
    rows = [[*point, *[math.nan] * len(columns)] for point in points]
    return importlib.import_module("pandas").DataFrame(rows, columns=[*plot.x_names, *columns])
