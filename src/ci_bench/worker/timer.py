"""Timing one callable on one backend. Nothing turns synchronising or evaluating off."""

import functools
import inspect
from collections.abc import Callable
from itertools import repeat
from time import perf_counter
from types import GeneratorType
from typing import Any

from ci_bench.api import Call, Metric
from ci_bench.worker.backends import CALL_SEED, Backend
from ci_bench.worker.frameworks.recorder import Span
from ci_bench.worker.measures import PROBES
from ci_bench.worker.measures.probe import FootprintProbe, Probe, SampleProbe

_LAZY_SEQUENCES = (GeneratorType, map, filter, zip)
_BatchTimer = Callable[[Callable[[], Any], int], tuple[float, Any]]


class Timer:
    def __init__(self, backend: Backend, call: Call, *, compiled: bool = False) -> None:
        self.backend = backend
        self.call = call
        self._compiled = compiled
        self._function: Callable[[], Any] = call.function
        if call.args or call.kwargs:
            self._function = functools.partial(call.function, *call.args, **call.kwargs)
        self._step = self._forced(self._function)
        self._spans: list[Span] | None = None
        taken = {metric.name for metric in call.metrics}
        self._probes = [
            probe for probe in PROBES if probe.name not in taken and probe.applies(self)
        ]
        self._sample_probes = [probe for probe in self._probes if isinstance(probe, SampleProbe)]

    def declared(self) -> list[dict[str, Any]]:
        """Describe, as JSON, each measure that `sample` or `readings` gives a value by name."""
        measures: list[Metric | Probe] = [*self.call.metrics, *self._probes]
        return [
            {"name": one.name, "unit": one.unit, "higher_is_better": one.higher_is_better}
            for one in measures
        ]

    def first_call(self) -> tuple[float, Any]:
        """Return the first call's seconds, compiling included, and its result. Call this first."""
        self.backend.evaluate(self.call.args, self.call.kwargs, self.call.state)
        self.backend.seed(CALL_SEED)  # Both sides draw the same, whatever their set-ups drew.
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
            self._function = self.backend.compile(self.call, result)
            del result
            seconds, result = self._time(self._forced(self._function), 1)
        needs_forcing = lazy_sequence or self.backend.is_lazy
        self._step = self._forced(self._function) if needs_forcing else self._function
        return seconds, result

    def sample(self, calls: int) -> tuple[float, dict[str, float]]:
        """Return the seconds for one call, and the other sampled values by name.

        A user's metric is read from the last call. A probe's value is the mean over the calls.
        """
        totals = {probe.name: 0.0 for probe in self._sample_probes}
        time_batch = functools.partial(self._probed_batch, totals) if totals else None
        seconds, result = self._time(self._step, calls, time_batch)
        values = {metric.name: float(metric.read(result, seconds)) for metric in self.call.metrics}
        return seconds, values | {name: total / calls for name, total in totals.items()}

    def readings(self) -> dict[str, float]:
        """Take the measures that a worker reads only once, after its samples."""
        probes = [probe for probe in self._probes if isinstance(probe, FootprintProbe)]
        return {probe.name: float(probe.read(self)) for probe in probes}

    def result(self) -> Any:
        """Make one more call, in the way of the timed ones, and return its result."""
        return self._time(self._step, 1)[1]

    def spans(self, calls: int) -> list[Span]:
        """Make that many calls, and return the spans in which the clock ran."""
        spans: list[Span] = []
        self._spans = spans
        try:
            self._time(self._step, calls)
        finally:
            self._spans = None
        return spans

    def empty_sample(self, calls: int) -> float:
        """Return the seconds that `sample` would give for a callable that does nothing."""

        def nothing() -> None:
            return None

        step = nothing if self._step is self._function else self._forced(nothing)
        if self.call.reset:
            return sum(self._time_batch(step, 1)[0] for _ in range(calls)) / calls
        return self._time_batch(step, calls)[0] / calls

    def tear_down(self) -> None:
        # An asynchronous error must surface in the case that caused it.
        try:
            self.backend.synchronise()
        finally:
            if self.call.teardown:
                self.call.teardown()

    def _forced(self, function: Callable[[], Any]) -> Callable[[], Any]:
        evaluate, state = self.backend.evaluate, self.call.state

        def step() -> Any:
            result = function()
            if isinstance(result, _LAZY_SEQUENCES):
                result = list(result)
            evaluate(result, state)
            return result

        return step

    def _time(
        self, step: Callable[[], Any], calls: int, time_batch: _BatchTimer | None = None
    ) -> tuple[float, Any]:
        time_batch, reset = time_batch or self._time_batch, self.call.reset
        if reset is None:
            total, result = time_batch(step, calls)
            return total / calls, result
        total, result = 0.0, None
        for _ in range(calls):
            result = None
            self.backend.evaluate(reset(), self.call.args, self.call.kwargs, self.call.state)
            seconds, result = time_batch(step, 1)
            total += seconds
        return total / calls, result

    def _probed_batch(
        self, totals: dict[str, float], step: Callable[[], Any], calls: int
    ) -> tuple[float, Any]:
        """Time a batch, and add what each probe measured of it to `totals`."""
        self.backend.synchronise()  # Or a probe would count the wait for earlier work.
        stops = [(probe.name, probe.start(self, calls)) for probe in self._sample_probes]
        timed = self._time_batch(step, calls)
        for name, stop in reversed(stops):
            totals[name] += float(stop())
        return timed

    def _time_batch(self, step: Callable[[], Any], calls: int) -> tuple[float, Any]:
        synchronise = self.backend.synchronise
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
