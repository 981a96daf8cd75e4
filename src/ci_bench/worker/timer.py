"""Timing one callable on one backend. Nothing turns synchronising or evaluating off."""

import functools
import inspect
from collections.abc import Callable
from itertools import repeat
from time import perf_counter
from types import GeneratorType
from typing import Any

from ci_bench.api import Call
from ci_bench.worker.devices.protocol import CALL_SEED, Backend
from ci_bench.worker.profiling.recorder import Span

_LAZY_SEQUENCES = (GeneratorType, map, filter, zip)


class Timer:
    def __init__(self, backend: Backend, call: Call, *, compiled: bool = False) -> None:
        self._backend = backend
        self.call = call
        self._compiled = compiled
        self._function: Callable[[], Any] = call.function
        if call.args or call.kwargs:
            self._function = functools.partial(call.function, *call.args, **call.kwargs)
        self._step = self._forced(self._function)
        self._spans: list[Span] | None = None

    def first_call(self) -> tuple[float, Any]:
        """Seconds, compiling included, and the result. Comes before any `sample`."""
        self._backend.evaluate(self.call.args, self.call.kwargs, self.call.state)
        self._backend.seed(CALL_SEED)  # Both sides draw the same, whatever their set-ups drew.
        lazy_sequence = False

        def observed() -> Any:
            nonlocal lazy_sequence
            result = self._function()
            if inspect.isawaitable(result) or inspect.isasyncgen(result):
                raise TypeError("the timed callable is async: wrap it in asyncio.run")
            lazy_sequence = isinstance(result, _LAZY_SEQUENCES)
            return result

        # Eager even for a compiled mode, which would otherwise trace lazy inputs into its graph.
        seconds, result = self._time(self._forced(observed), 1)
        if self._compiled:
            if lazy_sequence:
                raise NotImplementedError("a compiled backend cannot time a generator")
            self._function = self._backend.compile(self.call, result)
            del result
            seconds, result = self._time(self._forced(self._function), 1)
        needs_forcing = lazy_sequence or self._backend.is_lazy
        self._step = self._forced(self._function) if needs_forcing else self._function
        return seconds, result

    def sample(self, calls: int) -> tuple[float, dict[str, float]]:
        """Seconds for one call, and the metrics of the last."""
        seconds, result = self._time(self._step, calls)
        metrics = {one.name: float(one.read(result, seconds)) for one in self.call.metrics}
        return seconds, metrics

    def result(self) -> Any:
        """Of one more call, made as the timed ones are."""
        return self._time(self._step, 1)[1]

    def spans(self, calls: int) -> list[Span]:
        """Makes that many calls, and tells when the clock ran."""
        spans: list[Span] = []
        self._spans = spans
        try:
            self._time(self._step, calls)
        finally:
            self._spans = None
        return spans

    def empty_sample(self, calls: int) -> float:
        """What `sample` would give for a callable that does nothing."""

        def nothing() -> None:
            return None

        step = nothing if self._step is self._function else self._forced(nothing)
        if self.call.reset:
            return sum(self._time_batch(step, 1)[0] for _ in range(calls)) / calls
        return self._time_batch(step, calls)[0] / calls

    def tear_down(self) -> None:
        # An asynchronous error must surface in the case that caused it.
        try:
            self._backend.synchronise()
        finally:
            if self.call.teardown:
                self.call.teardown()

    def _forced(self, function: Callable[[], Any]) -> Callable[[], Any]:
        evaluate, state = self._backend.evaluate, self.call.state

        def step() -> Any:
            result = function()
            if isinstance(result, _LAZY_SEQUENCES):
                result = list(result)
            evaluate(result, state)
            return result

        return step

    def _time(self, step: Callable[[], Any], calls: int) -> tuple[float, Any]:
        reset = self.call.reset
        if reset is None:
            total, result = self._time_batch(step, calls)
            return total / calls, result
        total, result = 0.0, None
        for _ in range(calls):
            result = None
            self._backend.evaluate(reset(), self.call.args, self.call.kwargs, self.call.state)
            seconds, result = self._time_batch(step, 1)
            total += seconds
        return total / calls, result

    def _time_batch(self, step: Callable[[], Any], calls: int) -> tuple[float, Any]:
        synchronise = self._backend.synchronise
        all_but_last = repeat(None, calls - 1)
        synchronise()
        start = perf_counter()
        for _ in all_but_last:
            step()
        result = step()  # Only this one is kept, so memory does not grow with the batch.
        synchronise()
        end = perf_counter()
        if self._spans is not None:
            self._spans.append((start, end))
        return end - start, result
