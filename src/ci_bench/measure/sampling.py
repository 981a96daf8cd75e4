"""Measuring one case in one group of workers: set-up, warm-up, samples in turn, and teardown."""

import math
import random
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import psutil

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.inspection import Inspection
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.laps import lap_specs, phase_samples
from ci_bench.measure.outputs import Output
from ci_bench.measure.own_numbers import gives_own_number, sample_own_numbers
from ci_bench.measure.pausing import leaves_a_child_working, paused
from ci_bench.measure.plan import SamplingPlan
from ci_bench.measure.pool import WorkerGroup, import_timeout
from ci_bench.measure.worker import Stopped, Worker, ask_all
from ci_bench.model.measures import ONE_OFF_FACTOR
from ci_bench.model.run import MetricSpec, ProcessSamples, finite_median, is_one_off
from ci_bench.worker import protocol
from ci_bench.worker.backends import BACKENDS
from ci_bench.worker.core_and_heap import current_core
from ci_bench.worker.devices.memory import within_container
from ci_bench.worker.own_numbers import ReadFigure

SLOW_CALL_SECONDS = 0.25
"""For anything slower, the first call is all the warm-up."""
MAX_WARM_UP_ROUNDS = 30
MAX_WARM_UP_SECONDS = 1.0
NO_WORK_FACTOR = 1.5
_SAMPLE_SECONDS_BESIDE_A_THREAD = 0.05
"""Python passes its lock on every 5 ms, so a shorter sample could fit between two waits for it."""
_SHORTEST_SECONDS = 1e-9
"""A coarse clock can read 0, and times are divided by."""
_SLOWDOWN_TO_RECALIBRATE = 100
_MEMORY_HEADROOM = 0.9
_MOST_CALLS_ONE_BY_ONE = 25
"""A wait can take many times as long as a call, so a whole sample of them would be costly."""

Audit = Callable[[Checkout, protocol.Modules], None]
"""An audit is told what a side has imported, and raises if that is not the side's own code."""
Clock = Callable[[], float]


@dataclass(frozen=True)
class SetUpResult:
    """What one worker measured in one set-up of a case."""

    samples: ProcessSamples
    metrics: list[MetricSpec]
    flops: float | None
    bytes_moved: float | None
    did_no_work: bool | None
    """This is tested only in a case's first set-up."""
    memory_source: str = ""
    output: Output | None = None


class TryAgain(Exception):
    """The set-up was given up through no fault of the case. Its state says what to do instead."""


class CaseSampler:
    """Takes one case through one set-up in a group's workers."""

    def __init__(
        self,
        group: WorkerGroup,
        state: CaseState,
        inspection: Inspection,
        audit: Audit,
        clock: Clock,
        rng: random.Random,
    ) -> None:
        self._group, self._state, self._inspection = group, state, inspection
        self._audit, self._clock, self._rng = audit, clock, rng
        self._timeout = group.settings.timeout
        self._workers = state.workers_from(group)
        # The controller is about to wait, so its own core is about to be free.
        self._core = current_core() if len(self._workers) > 1 else None
        self._prepared: dict[Worker, protocol.Prepared] = {}
        self._first_calls: dict[Worker, float] = {}
        self._outputs: dict[Worker, Output] = {}
        self._findings: dict[Worker, protocol.Findings] = {}
        self._busy: list[Worker] = []
        self._has_fair_first_calls = True
        """False if they went on finding out that an iterator is endless."""

    def run(self, plan: SamplingPlan) -> list[SetUpResult]:
        """Return a result for each of the group's checkouts. Raise Stopped or TryAgain."""
        state, workers = self._state, self._workers
        is_first = not state.head.processes
        for worker in workers:
            worker.forget_output()
        if is_first:
            self._set_up_one_by_one()
            self._has_fair_first_calls = not self._read_findings()
        else:
            self._set_up(workers)

        gives_numbers = any(map(gives_own_number, self._prepared.values()))
        # Memory is always read in the second call, since some cases grow with every call.
        inspected = workers if self._inspection.memory and not gives_numbers else []
        peaks = [self._inspect(worker, "memory", protocol.ReadPeakMemory()) for worker in inspected]
        for worker in workers if self._inspection.dtypes else ():
            dtypes = tuple(self._inspect(worker, "output", protocol.ListDtypes()))
            self._outputs[worker] = replace(self._outputs[worker], working_dtypes=dtypes)

        results = self._own_numbers() if gives_numbers else self._warm_up_and_sample(plan, is_first)
        if is_first:
            # The check comes after the samples, which it must not disturb.
            timeout = import_timeout(self._group.settings)
            skipped = ask_all(workers, protocol.CheckResult(), timeout)[0]
            state.unchecked = state.unchecked if skipped is None else skipped

        changed_settings = ask_all(workers, protocol.Finish(), self._timeout)
        if state.head.case.figure_unit is not None:
            figures = ask_all(workers, ReadFigure(), self._timeout)
            results = list(map(_with_figure, results, figures))
        for index, (worker, peak) in enumerate(zip(inspected, peaks, strict=True)):
            level = self._inspect(worker, "memory", protocol.ReadMemoryLevel())
            results[index] = _with_peak(results[index], peak, level)
        if any(changed_settings):
            state.needs_own_workers = True
        if any(changed_settings) or self._busy:  # Later cases must meet neither.
            self._group.end()
        return results

    def _set_up_one_by_one(self) -> None:
        """Set each side up in turn, to see that the case fits twice and imports the right code."""
        first = self._workers[0]
        for checkout, worker in zip(self._group.checkouts, self._workers, strict=True):
            if worker is not first:
                usage = first.ask(protocol.ReadMemoryUse(), START_TIMEOUT)
                if not _fits_twice(usage, worker.pid):
                    self._state.one_at_a_time = True
                    raise TryAgain
            self._set_up([worker])
            self._audit(checkout, worker.ask(protocol.NewModules(), START_TIMEOUT))
            if not self._group.is_running:  # The audit has added a generated file to base's tree.
                raise TryAgain

    def _set_up(self, workers: list[Worker]) -> None:
        case = self._state.head.case
        prepare = protocol.Prepare(case.file, case.id, case.framework)
        self._prepared.update(zip(workers, ask_all(workers, prepare, self._timeout), strict=True))
        if most_items := self._state.most_items:
            ask_all(workers, protocol.LimitIterators(most_items), self._timeout)
        if (laps := self._state.kept_laps) is not None:
            ask_all(workers, protocol.KeepLaps(laps), self._timeout)
        for worker in self._rng.sample(workers, len(workers)):
            file = self._inspection.new_output_file()
            first_call = protocol.FirstCall(keep_result=bool(file), core=self._core)
            self._first_calls[worker] = self._timed(worker, first_call)
            if file:
                description = self._inspect(worker, "output", protocol.WriteOutput(str(file)))
                self._outputs[worker] = Output(file, description)

    def _inspect(
        self,
        worker: Worker,
        subject: Literal["memory", "output"],
        request: protocol.Request[protocol.Reply],
    ) -> protocol.Reply:
        try:
            return worker.ask(request, import_timeout(self._group.settings))
        except Stopped as stopped:
            failure = stopped.stop.failure
            self._state.unreadable[subject] = failure.message if failure else "it was skipped"
            raise TryAgain from stopped

    def _warm_up_and_sample(self, plan: SamplingPlan, is_first: bool) -> list[SetUpResult]:
        state = self._state
        order = self._rng.sample(self._workers, len(self._workers))
        calls = self._warm_up(order, plan.sample_seconds)
        state.single_use |= is_first and all(map(self._works_only_once, order))
        if state.single_use and state.paired:
            self._read_findings()
            return [
                self._result(one, [self._first_as_sample(one)], 1, False) for one in self._workers
            ]
        samples = self._take_turns(order, calls, plan)
        finds_endless = self._read_findings()
        if (is_first and self._finds_busy_thread()) or finds_endless:
            state.calls = None
            calls = self._warm_up(order, plan.sample_seconds)
            samples = self._take_turns(order, calls, plan)
        return [self._result(worker, samples[worker], calls, is_first) for worker in self._workers]

    def _own_numbers(self) -> list[SetUpResult]:
        state, workers = self._state, self._workers
        state.call_seconds = max(*self._first_calls.values(), _SHORTEST_SECONDS)
        taken = sample_own_numbers(
            self._rng.sample(workers, len(workers)),
            self._prepared,
            state.call_seconds,
            lambda worker: self._sample(worker, 1),
            self._timeout,
        )
        return [SetUpResult(*taken[worker], None, None, did_no_work=False) for worker in workers]

    def _take_turns(
        self, order: list[Worker], calls: int, plan: SamplingPlan
    ) -> dict[Worker, list[protocol.Sampled]]:
        samples: dict[Worker, list[protocol.Sampled]] = {worker: [] for worker in order}
        for _ in range(plan.rounds(calls, self._state.call_seconds, self._rng)):
            for worker in order:
                samples[worker].append(self._sample(worker, calls))
        return samples

    def _first_as_sample(self, worker: Worker) -> protocol.Sampled:
        seconds = self._first_calls[worker]
        phases = self._findings[worker].get("first_call_phases", {})
        return {"seconds": seconds, "metrics": {}, "wall_seconds": seconds, "phases": phases}

    def _read_findings(self) -> bool:
        """Ask what the workers have noticed. Tell whether an iterator has just proved endless."""
        state, workers = self._state, self._workers
        replies = [one or {} for one in ask_all(workers, protocol.ReadFindings(), self._timeout)]
        self._findings = dict(zip(workers, replies, strict=True))
        state.reuses_iterator |= any(one.get("reuses_iterator") for one in replies)
        counts = [count for one in replies if (count := one.get("gave_up_after"))]
        if not counts or state.most_items:
            return False
        # If one side's iterator ended, a few items would hide that the other's is longer.
        on_every_side = len(counts) == len(workers)
        state.most_items = protocol.ITEMS_OF_AN_ENDLESS_ITERATOR if on_every_side else 2 * counts[0]
        ask_all(workers, protocol.LimitIterators(state.most_items), self._timeout)
        return True

    def _finds_busy_thread(self) -> bool:
        """Look for threads and children that work between calls. Tell whether that is news."""
        state, workers = self._state, self._workers
        replies = ask_all(workers, protocol.FindBusyThread(), self._timeout)
        self._busy = [
            worker
            for worker, is_busy in zip(workers, replies, strict=True)
            if is_busy or leaves_a_child_working(worker)
        ]
        is_news = bool(self._busy) and not state.has_busy_thread
        state.has_busy_thread |= is_news
        return is_news

    def _warm_up(self, order: list[Worker], sample_seconds: float) -> int:
        """Call the case until its time stops falling, and return the calls for one sample."""
        state = self._state
        if state.has_busy_thread:
            sample_seconds = max(sample_seconds, _SAMPLE_SECONDS_BESIDE_A_THREAD)
        if state.calls and state.call_seconds > SLOW_CALL_SECONDS:
            return state.calls
        if state.calls and self._became_far_slower(order):
            state.calls = None
        calls, best, steady_rounds = state.calls or 1, math.inf, 0
        started, usual = self._clock(), _usual_seconds(state)
        for _ in range(MAX_WARM_UP_ROUNDS):
            seconds = max(self._seconds_with_reset(worker, calls) for worker in order)
            steady_rounds = steady_rounds + 1 if seconds > 0.9 * best else 0
            best = min(best, seconds)
            if state.calls and seconds < 1.25 * usual:
                break  # It is about as fast as it was in earlier workers.
            if state.calls is None and calls * best < 0.8 * sample_seconds:
                calls, steady_rounds = min(10 * calls, math.ceil(sample_seconds / best)), 0
            elif steady_rounds >= 2 or self._clock() - started > MAX_WARM_UP_SECONDS:
                break
        if state.calls is None:
            # Beside a thread, the best sample is a short one that never had to wait for it.
            state.calls, state.call_seconds = calls, seconds if state.has_busy_thread else best
        return calls

    def _became_far_slower(self, order: list[Worker]) -> bool:
        """Tell whether a batch could now take minutes, as when another case has filled a list."""
        limit = max(_SLOWDOWN_TO_RECALIBRATE * self._state.call_seconds, 2e-5)
        if all(self._first_calls[worker] <= limit for worker in order):
            return False
        later = [min(self._seconds_with_reset(worker, 1) for _ in range(3)) for worker in order]
        return max(later) > limit

    def _works_only_once(self, worker: Worker) -> bool:
        """Tell whether a test's function empties its input, or remembers its answer."""
        is_far_slower = self._first_calls[worker] > ONE_OFF_FACTOR * self._state.call_seconds
        return (
            self._prepared[worker]["called_once"] and is_far_slower and self._has_fair_first_calls
        )

    def _may_work_once(self, worker: Worker, samples: ProcessSamples) -> bool:
        """Tell a cache or a used-up input from a framework that is slow to start.

        If later calls use no framework, then getting it ready for them cannot be what took long.
        """
        if self._state.single_use or BACKENDS[self._state.head.backend].compiled:
            return False
        if not is_one_off(samples.first_call_work or 0.0, statistics.median(samples.seconds)):
            return False
        return not worker.ask(protocol.UsesArrays(), self._timeout)

    def _sample(self, worker: Worker, calls: int) -> protocol.Sampled:
        return self._timed(worker, protocol.Sample(calls, self._core))

    def _seconds_with_reset(self, worker: Worker, calls: int) -> float:
        return max(self._sample(worker, calls)["wall_seconds"] / calls, _SHORTEST_SECONDS)

    def _timed(self, worker: Worker, request: protocol.Request[protocol.Reply]) -> protocol.Reply:
        if not self._state.has_busy_thread:
            return worker.ask(request, self._timeout)
        with paused(other for other in self._workers if other is not worker):
            return worker.ask(request, self._timeout)

    def _result(
        self, worker: Worker, taken: list[protocol.Sampled], calls: int, test_for_work: bool
    ) -> SetUpResult:
        prepared = self._prepared[worker]
        metrics = [MetricSpec.model_validate(spec) for spec in prepared["metrics"]]
        values = {
            name: [sample["metrics"][name] for sample in taken] for name in taken[0]["metrics"]
        }
        if any(spec.measure.is_footprint for spec in metrics):
            readings = worker.ask(protocol.ReadFootprints(), self._timeout)
            values |= {name: [reading] for name, reading in readings.items()}
        seconds, found = [sample["seconds"] for sample in taken], self._findings.get(worker, {})
        phases = phase_samples(taken)
        metrics += lap_specs([*found.get("laps", ()), *phases])
        samples = ProcessSamples(
            calls=calls,
            seconds=seconds,
            metrics=values | phases,
            first_call_seconds=self._first_calls[worker] if self._has_fair_first_calls else None,
            first_call_import_seconds=found.get("first_call_import_seconds", 0.0),
            import_seconds=found.get("import_seconds"),
            set_up_seconds=found.get("set_up_seconds"),
            has_busy_thread=worker in self._busy,
            clock_mhz=finite_median(sample.get("clock_mhz", math.nan) for sample in taken),
        )
        if test_for_work and self._may_work_once(worker, samples):
            # In shared workers another case could fill the cache, and no first call be fresh.
            self._state.needs_own_workers = True
            samples = samples.model_copy(update={"may_work_once": True})
        backend = BACKENDS[self._state.head.backend]
        if backend.timed_one_by_one:
            request = protocol.SampleOneByOne(min(calls, _MOST_CALLS_ONE_BY_ONE))
            waited = self._timed(worker, request) if calls > 1 else samples.median()
            samples = samples.model_copy(update={"seconds_one_by_one": waited})
        if test_for_work and backend.on_gpu:
            caveats = worker.ask(protocol.FindDeviceCaveats(), self._timeout)
            samples = samples.model_copy(update={"device_caveats": caveats})
        did_no_work = None
        if test_for_work:
            empty = worker.ask(protocol.SampleEmptyCall(calls), self._timeout)
            is_empty = min(seconds) <= NO_WORK_FACTOR * empty and not samples.may_work_once
            did_no_work = self._state.single_use or is_empty
        work = prepared["flops"], prepared["bytes_moved"]
        return SetUpResult(samples, metrics, *work, did_no_work, output=self._outputs.get(worker))


def _usual_seconds(state: CaseState) -> float:
    """Return the slower side's latest time. The best ever is seldom met again on a busy host."""
    sides = (side for side in (state.head, state.base) if side and side.processes)
    return max([state.call_seconds, *(side.processes[-1].median() or 0.0 for side in sides)])


def _with_figure(result: SetUpResult, figure: float | None) -> SetUpResult:
    return replace(result, samples=result.samples.model_copy(update={"figure": figure}))


def _with_peak(result: SetUpResult, peak: protocol.PeakMemory, level_after: int) -> SetUpResult:
    """Add the case's own memory, without imports or other cases' data, which would add noise."""
    held = max(peak["level"] - level_after, peak["arrays"])
    sizes = {"peak_bytes": held + peak["extra"], "worker_bytes": peak["level"] + peak["extra"]}
    samples = result.samples.model_copy(update=sizes)
    return replace(result, samples=samples, memory_source=peak["source"])


def _fits_twice(first: protocol.MemoryUse, second_pid: int) -> bool:
    """Tell whether a second worker can run what the first has. A Mac would swap, and not fail."""
    peak = first["host_peak"]
    # A worker's cache keeps what it has used, so both hold their peak on the device at once.
    if (limit := first.get("device_limit")) and 2 * first["device_peak"] > _MEMORY_HEADROOM * limit:
        return False
    if first["device_free"] is None:  # The device draws on the machine's own memory.
        peak += first["device_peak"]
    elif first["device_peak"] > _MEMORY_HEADROOM * first["device_free"]:
        return False
    try:
        resident = psutil.Process(second_pid).memory_info().rss
    except psutil.Error:
        resident = 0
    # The workers take turns, so only one is ever at its peak.
    return bool(peak - resident < _MEMORY_HEADROOM * available_bytes())


def available_bytes() -> int:
    return within_container(int(psutil.virtual_memory().available))
