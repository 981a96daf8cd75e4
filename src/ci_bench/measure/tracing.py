"""Taking device times, in workers that have given all their wall times.

Tracing leaves a process slower, so each case is set up once more after the others have been timed.
Whatever goes wrong here costs the case its device time, and nothing else.
"""

import math
import random
from collections import Counter
from dataclasses import dataclass, field

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.pausing import paused
from ci_bench.measure.pool import WorkerGroup
from ci_bench.measure.sampling import SLOW_CALL_SECONDS
from ci_bench.measure.worker import Stop, Stopped, Worker, ask_all
from ci_bench.model.measures import DEVICE_TIME
from ci_bench.model.run import Measurement, NoDeviceTime, Target, finite_median
from ci_bench.worker import protocol

_MOST_ROUNDS = 5
_MOST_CALLS = 4
"""In a sample. Each call has its own flush and its own waits, which take longer than a fast one."""
_SAMPLE_SECONDS = 0.002
_WARM_UP_SAMPLES = 2
"""torch.compile records a CUDA graph in the second call, and replays it from the third."""
_SHORTEST_PATIENCE = 30
_PATIENCE_IN_CALLS = 100
"""A profiler that hangs must not hold the verdicts up for the whole of `timeout`."""
FAULTS_TO_GIVE_UP = 3
"""In a row, for one case."""
HANGS_TO_GIVE_UP = 2
"""On a device where no trace has worked."""

_NOT_YET = NoDeviceTime(reason="the budget ended before it was measured")
_NO_WORK = NoDeviceTime(reason="it gives the GPU no work", is_fault=False)
_ONLY_ONCE = NoDeviceTime(reason="only its first call does the work", is_fault=False)
_COLD = NoDeviceTime(reason="it is a cold start, which is called only once", is_fault=False)
_NO_CALL = NoDeviceTime(reason="it reports a number of its own", is_fault=False)


@dataclass(frozen=True)
class TraceResult:
    """What one worker has traced of one case."""

    seconds: list[float] = field(default_factory=list)
    clock_mhz: float | None = None
    fault: str | None = None
    has_hung: bool = False


class DeviceTimes:
    """Takes the device times of one run's cases, and knows when to stop trying."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._faults: Counter[CaseState] = Counter()
        self._given_up: dict[CaseState, NoDeviceTime] = {}
        self._hangs: Counter[Target] = Counter()
        self._working: set[Target] = set()

    def take(self, group: WorkerGroup, state: CaseState) -> dict[Checkout, TraceResult]:
        """Trace a case that has just been timed. Return nothing if it is not to be traced."""
        if not _has_device_time(state) or self._why_not(state):
            return {}
        if state.once_in_a_process or self._faults[state]:
            group.end()  # It cannot be set up twice, or what ran before may have been to blame.
        try:
            workers = self._set_up_afresh_if_need_be(group, state)
            return dict(zip(group.checkouts, self._trace(group, state, workers), strict=True))
        except Stopped as stopped:
            group.end()
            return dict.fromkeys(group.checkouts, _failed(stopped.stop))

    def add(self, state: CaseState, head: TraceResult | None, base: TraceResult | None) -> None:
        """Add a case's traces to its latest pair, or else say why it has no device time."""
        if not _has_device_time(state):
            return
        traces = [one for one in (head, base) if one]
        absence = self._why_not(state)
        if faulty := next((one for one in traces if one.fault), None):
            whose = "" if head and head.fault else "on base, "
            absence = NoDeviceTime(reason=f"{whose}{faulty.fault}")
            self._hangs[state.head.runs_on] += faulty.has_hung
            self._faults[state] += FAULTS_TO_GIVE_UP if faulty.has_hung else 1
            if self._faults[state] >= FAULTS_TO_GIVE_UP:
                self._given_up[state] = absence
            head = base = None
        elif traces:
            self._faults[state] = 0
            self._working.add(state.head.runs_on)
            if not any(one.seconds for one in traces) and not state.head.has(DEVICE_TIME):
                self._given_up[state] = _NO_WORK
        is_final = self._why_not(state) is not None
        state.head = _with_trace(state.head, head, absence, is_final)
        if state.base and state.paired:
            state.base = _with_trace(state.base, base, absence, is_final)

    def _why_not(self, state: CaseState) -> NoDeviceTime | None:
        target = state.head.runs_on
        if state in self._given_up:
            return self._given_up[state]
        if state.needs_fresh_process:
            return _COLD
        if state.single_use or state.calls is None:
            return _ONLY_ONCE if state.single_use else _NO_CALL
        if state.device.tracer_fault:
            return NoDeviceTime(reason=state.device.tracer_fault)
        if self._hangs[target] >= HANGS_TO_GIVE_UP and target not in self._working:
            return NoDeviceTime(reason="the profiler hangs on this machine")
        return None

    def _set_up_afresh_if_need_be(self, group: WorkerGroup, state: CaseState) -> list[Worker]:
        were_used = group.is_running
        try:
            return self._set_up(group, state)
        except Stopped as stopped:
            if not were_used or _failed(stopped.stop).has_hung:
                raise
        state.once_in_a_process = True
        group.end()
        return self._set_up(group, state)

    def _set_up(self, group: WorkerGroup, state: CaseState) -> list[Worker]:
        """Return the workers, in the order of the checkouts, with the case warmed up."""
        workers, case, settings = state.workers_from(group), state.head.case, group.settings
        ask_all(workers, protocol.Prepare(case.file, case.id, case.framework), settings.timeout)
        if state.most_items:
            ask_all(workers, protocol.LimitIterators(state.most_items), settings.timeout)
        if state.kept_laps is not None:
            ask_all(workers, protocol.KeepLaps(state.kept_laps), settings.timeout)
        # One at a time, since a first call may time kernels to choose one.
        for worker in self._rng.sample(workers, len(workers)):
            worker.ask(protocol.FirstCall(), settings.timeout)
            for _ in range(0 if state.call_seconds > SLOW_CALL_SECONDS else _WARM_UP_SAMPLES):
                worker.ask(protocol.Sample(1), settings.timeout)
        return workers

    def _trace(
        self, group: WorkerGroup, state: CaseState, workers: list[Worker]
    ) -> list[TraceResult]:
        settings, seconds = group.settings, state.call_seconds
        patience = min(settings.timeout, _SHORTEST_PATIENCE) + _PATIENCE_IN_CALLS * seconds
        is_slow, order = seconds > SLOW_CALL_SECONDS, self._rng.sample(workers, len(workers))
        ask_all(workers, protocol.StartTrace(cold=settings.l2 == "cold"), patience)
        calls = min(math.ceil(_SAMPLE_SECONDS / seconds), _MOST_CALLS)
        sample = protocol.TraceSample(calls, warm_up_calls=0 if is_slow else 1)
        clocks: dict[Worker, list[float]] = {worker: [] for worker in workers}
        for _ in range(min(math.ceil(SLOW_CALL_SECONDS / seconds), _MOST_ROUNDS)):
            for worker in order:
                with paused(one for one in workers if one is not worker and state.has_busy_thread):
                    clocks[worker].append(worker.ask(sample, patience) or math.nan)
        traces = ask_all(workers, protocol.FinishTrace(), patience)
        if not group.finish_quietly() or state.has_busy_thread:
            group.end()
        return [
            TraceResult(trace.get("seconds", []), finite_median(clocks[worker]), trace.get("fault"))
            for worker, trace in zip(workers, traces, strict=True)
        ]


def _has_device_time(state: CaseState) -> bool:
    """A metric of the benchmark's own replaces the measure whose name it has."""
    has_own = any(spec.name == DEVICE_TIME.name for spec in state.head.metrics)
    return state.device.has_tracer and state.runs and not has_own


def _failed(stop: Stop) -> TraceResult:
    if stop.failure is None:
        return TraceResult(fault=f"it was skipped when it was set up again: {stop.skipped}")
    has_hung = stop.failure.kind == "timeout"
    return TraceResult(fault=f"tracing it failed: {stop.failure.message}", has_hung=has_hung)


def _with_trace(
    side: Measurement, trace: TraceResult | None, absence: NoDeviceTime | None, is_final: bool
) -> Measurement:
    """Where no more traces will come, the earlier ones go: they could never be enough."""
    name, processes = DEVICE_TIME.name, list(side.processes)
    if trace and trace.seconds:
        metrics = processes[-1].metrics | {name: trace.seconds}
        processes[-1] = processes[-1].model_copy(update={"metrics": metrics})
    elif is_final:
        processes = [
            one.model_copy(update={"metrics": {k: v for k, v in one.metrics.items() if k != name}})
            for one in processes
        ]
    if any(name in one.metrics for one in processes):
        absence = None
    else:
        absence = absence or (_NO_WORK if trace else side.no_device_time or _NOT_YET)
    return side.model_copy(update={"processes": processes, "no_device_time": absence})
