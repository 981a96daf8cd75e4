"""Timing one callable on one backend. Nothing turns synchronising or evaluating off."""

import contextlib
import functools
import random
from collections.abc import Callable
from itertools import repeat
from typing import Any

from ci_bench.api import Call, Metric
from ci_bench.worker import event_loop
from ci_bench.worker.backends import CALL_SEED, Backend
from ci_bench.worker.clock import perf_counter
from ci_bench.worker.frameworks.recorder import Span
from ci_bench.worker.laps import Laps
from ci_bench.worker.lazy_results import GENERATORS, LazyResults, Step
from ci_bench.worker.measures import PROBES
from ci_bench.worker.measures.probe import FootprintProbe, Probe, SampleProbe

_BatchTimer = Callable[[Step, int], tuple[float, Any]]
_Scope = Callable[[], contextlib.AbstractContextManager[None]]

_FEWEST_CALLS_TO_LEAD_IN = 8
"""Beside fewer timed calls, the untimed ones would too often be those that stall."""


class Timer:
    def __init__(self, backend: Backend, call: Call, *, compiled: bool = False) -> None:
        self.backend = backend
        self.call = call
        self._compiled = compiled
        self._function: Callable[[], Any] = call.function
        if call.args or call.kwargs:
            self._function = functools.partial(call.function, *call.args, **call.kwargs)
        self.lazy = LazyResults(backend, call.state)
        self.search_seconds = 0.0
        """How long the last sample's result was searched, which is no part of a call's cost."""
        self._step = self.lazy.finishing(self._function)
        self._spans: list[Span] | None = None
        self._lead_in_lengths = random.Random(0)  # Both sides draw the same.
        taken = {metric.name for metric in call.metrics}
        self._probes = [
            probe for probe in PROBES if probe.name not in taken and probe.applies(self)
        ]
        self._sample_probes = [probe for probe in self._probes if isinstance(probe, SampleProbe)]
        names = {one["name"] for one in self.declared()}
        self.laps = Laps(lambda: backend.synchronise(), perf_counter, names)
        self.phases: dict[str, float] = {}
        """The seconds of each phase of one call, in the first call or else the last sample."""

    def declared(self) -> list[dict[str, Any]]:
        """Describe, as JSON, each measure that `sample` or `readings` gives a value by name."""
        measures: list[Metric | Probe] = [*self.call.metrics, *self._probes]
        return [
            {"name": one.name, "unit": one.unit, "higher_is_better": one.higher_is_better}
            for one in measures
        ]

    def first_call(self, scope: _Scope = contextlib.nullcontext) -> tuple[float, Any]:
        """Return the first call's seconds, compiling included, and its result. Call this first.

        Each stretch on the clock runs inside a `scope`.
        """
        time_batch = self._batch_timer_within(scope)
        # Eager even for a compiled mode, which would otherwise trace lazy inputs into its graph.
        seconds, *box = self._unprepared_call(time_batch)
        if self._compiled:
            box.clear()
            self._compile()
            seconds, *box = self._time(self._step, 1, time_batch)
        self.phases = self.laps.take()
        return seconds, box[0]

    def cold_call(self) -> tuple[float, dict[str, float], Any]:
        """Make the only call, in place of `first_call`. Return what `sample` does, and the result.

        No eager call comes before a compiled one, since it would fill some of the caches.
        """
        self.backend.evaluate(*_captured_by(self.call.function))
        if self._compiled:
            self._compile()
        totals = {probe.name: 0.0 for probe in self._sample_probes}
        seconds, result = self._unprepared_call(functools.partial(self._probed_batch, totals))
        self.phases = self.laps.take()
        return seconds, self._read_metrics(result, seconds) | totals, result

    def find_laps(self) -> list[str]:
        """Make an eager call in place of `first_call`, and name the laps of its samples."""
        if not (self._compiled and self.backend.compiles_whole_calls):
            self._compiled = False
            self.first_call()
        return self.laps.names

    def lead_in(self, calls: int) -> float | None:
        """Ready a GPU for a sample of that many calls. Return its clock in MHz, if it tells."""
        clock = self.backend.lead_in()
        if self.backend.on_gpu and calls >= _FEWEST_CALLS_TO_LEAD_IN:
            # The other side has had the caches. With a fixed number of untimed calls, a stall that
            # comes on every nth call could fall among them each time.
            self._time(self._step, self._lead_in_lengths.randint(1, 2))
        return clock

    def sample(self, calls: int) -> tuple[float, dict[str, float]]:
        """Return the seconds for one call, and the other sampled values by name.

        A user's metric is read from the last call. A probe's value is the mean over the calls.
        """
        totals = {probe.name: 0.0 for probe in self._sample_probes}
        time_batch = functools.partial(self._probed_batch, totals) if totals else None
        had_laps = self.laps.cut_calls
        seconds, *box = self._time(self._step, calls, time_batch)
        started = perf_counter()
        # A sample does not count if it has left work undone, or met its first lap within a batch.
        if self.lazy.learn_from(box) or self.laps.cut_calls != had_laps:
            self._finish(box, self._time_batch)
            box.clear()
            return self.sample(calls)
        self.search_seconds = perf_counter() - started
        self.phases = self.laps.take(calls)
        values = self._read_metrics(box[0], seconds)
        return seconds, values | {name: total / calls for name, total in totals.items()}

    def sample_one_by_one(self, calls: int) -> float:
        """Return the mean seconds of a call, with a wait for the device after each."""
        return sum(self._time(self._step, 1)[0] for _ in range(calls)) / calls

    def readings(self) -> dict[str, float]:
        """Take the measures that a worker reads only once, after its samples."""
        probes = [probe for probe in self._probes if isinstance(probe, FootprintProbe)]
        return {probe.name: float(probe.read(self)) for probe in probes}

    def result(self) -> Any:
        """Make one more call, in the way of the timed ones, and return its result."""
        box = [self._time(self._step, 1)[1]]
        if self.lazy.learn_from(box):
            self._finish(box, self._time_batch)
        return box[0]

    def call_within(self, scope: _Scope) -> float:
        """Time one more call inside a `scope`, which its reset stays out of."""
        return self._time(self._step, 1, self._batch_timer_within(scope))[0]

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

        step = self.lazy.finishing(nothing)
        if self.call.reset or self.laps.cut_calls:
            return sum(self._time_batch(step, 1)[0] for _ in range(calls)) / calls
        return self._time_batch(step, calls)[0] / calls

    def tear_down(self) -> None:
        # An asynchronous error must surface in the case that caused it.
        try:
            self.backend.synchronise()
        finally:
            if self.call.teardown:
                event_loop.awaited(self.call.teardown())

    def _unprepared_call(self, time_batch: _BatchTimer) -> tuple[float, Any]:
        """Time a call before it is known what is lazy in its result, and then finish that."""
        self.backend.evaluate(self.call.args, self.call.kwargs, self.call.state)
        self.backend.seed(CALL_SEED)  # Both sides draw the same, whatever their set-ups drew.
        seconds, *box = self._time(self._function, 1, time_batch)
        is_generator = type(box[0]) in GENERATORS
        self.lazy.learn_from(box)
        if self._compiled and (is_generator or self.lazy.loop):
            raise NotImplementedError("a compiled backend cannot time a generator or a coroutine")
        seconds += self._finish(box, time_batch)
        return seconds, box.pop()

    def _read_metrics(self, result: Any, seconds: float) -> dict[str, float]:
        return {metric.name: float(metric.read(result, seconds)) for metric in self.call.metrics}

    def _compile(self) -> None:
        if self.backend.compiles_whole_calls:
            self.laps.turn_off()
        self._function = self.backend.compile(self.call)
        self._step = self.lazy.finishing(self._function)

    def _finish(self, box: list[Any], time_batch: _BatchTimer) -> float:
        """Finish a result that has just been searched, in its box, and return the seconds taken."""
        seconds, has_news = 0.0, True
        while has_news:  # Finishing can bring more to light, as a generator of futures does.
            step = self.lazy.finishing(box.pop, always_evaluate=True)
            more, *box[:] = time_batch(step, 1)
            seconds += more
            has_news = self.lazy.learn_from(box, again=True)
        self._step = self.lazy.finishing(self._function)
        return seconds

    def _time(
        self, step: Step, calls: int, time_batch: _BatchTimer | None = None
    ) -> tuple[float, Any]:
        time_batch, reset = time_batch or self._time_batch, self.call.reset
        self.laps.take()  # Earlier calls are no part of these.
        if reset is None and not self.laps.cut_calls:
            total, result = time_batch(step, calls)
            return total / calls, result
        total, result = 0.0, None
        for _ in range(calls):
            result = None
            if reset:
                made = event_loop.awaited(reset())
                self.backend.evaluate(made, self.call.args, self.call.kwargs, self.call.state)
                del made
            self.laps.begin_call()
            seconds, result = time_batch(step, 1)
            total += seconds
        return total / calls, result

    def _batch_timer_within(self, scope: _Scope) -> _BatchTimer:
        def time_batch(step: Step, calls: int) -> tuple[float, Any]:
            with scope():
                return self._time_batch(step, calls)

        return time_batch

    def _probed_batch(self, totals: dict[str, float], step: Step, calls: int) -> tuple[float, Any]:
        """Time a batch, and add what each probe measured of it to `totals`."""
        self.backend.synchronise()  # Or a probe would count the wait for earlier work.
        stops = [(probe.name, probe.start(self, calls)) for probe in self._sample_probes]
        timed = self._time_batch(step, calls)
        for name, stop in reversed(stops):
            totals[name] += float(stop())
        return timed

    def _time_batch(self, step: Step, calls: int) -> tuple[float, Any]:
        if self.lazy.loop:
            # The loop keeps its finished task for a while, so the result must not be the task's.
            box: list[Any] = []
            seconds = event_loop.run(self._time_async_batch(step, calls, box), self.lazy.loop)
            return seconds, box.pop()
        synchronise = self.backend.synchronise
        all_but_last = repeat(None, calls - 1)
        synchronise()
        with self.laps.listening():
            self.laps.phase_start = start = perf_counter()
            for _ in all_but_last:
                step()
            result = step()  # Only this one is kept, so memory does not grow with the batch.
            synchronise()
            return self._elapsed(start, perf_counter()), result

    async def _time_async_batch(self, step: Step, calls: int, box: list[Any]) -> float:
        """Time the whole batch inside one task, so that starting the loop is off the clock."""
        synchronise = self.backend.synchronise
        all_but_last = repeat(None, calls - 1)
        synchronise()
        with self.laps.listening():
            self.laps.phase_start = start = perf_counter()
            for _ in all_but_last:
                await step()
            box.append(await step())
            synchronise()
            return self._elapsed(start, perf_counter())

    def _elapsed(self, start: float, end: float) -> float:
        self.laps.stop(end)
        if self._spans is not None:
            self._spans.append((start, end))
        return end - start


def _captured_by(function: Callable[..., Any]) -> list[Any]:
    """List what a callable holds. Lazy arrays among that are work of the set-up, not of a call."""
    held = [function, getattr(function, "__self__", None), getattr(function, "__defaults__", None)]
    if isinstance(function, functools.partial):
        held += [*_captured_by(function.func), function.args, function.keywords]
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # The cell is empty.
            held.append(cell.cell_contents)
    return held
