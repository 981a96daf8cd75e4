"""Giving fresh workers to the cases that still need them, until none does or the budget ends."""

import contextlib
import math
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ci_bench.measure.case_state import CaseState, sharing_workers
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.cold_starts import ColdSampler
from ci_bench.measure.commands.sampling import sample_program
from ci_bench.measure.devices.throttling import Throttling
from ci_bench.measure.forecast import Forecast
from ci_bench.measure.inspection import Inspection, Inspector
from ci_bench.measure.laps import laps_to_keep, with_earlier_laps
from ci_bench.measure.launchers import Seeds
from ci_bench.measure.plan import BRIEF, MOST_SET_UPS, Planner, SamplingPlan
from ci_bench.measure.pool import WorkerGroup, Workers
from ci_bench.measure.residents import SLOW_START_SECONDS, Residents
from ci_bench.measure.retries import OutOfTime, Retries, Side
from ci_bench.measure.sampling import (
    Audit,
    CaseSampler,
    Clock,
    SetUpResult,
    TryAgain,
    available_bytes,
)
from ci_bench.measure.tracing import DeviceTimes, TraceResult
from ci_bench.measure.worker import Stop, Stopped
from ci_bench.model.run import Measurement

_BUDGET_FOR_ONE_CASE = 0.001
"""With this much, the first case is measured however long the planning before it has taken."""
_MARGIN_OF_A_FORECAST = 3
"""Later pairs cost more, in set-ups and hash seeds. A budget that is left over costs nothing."""
_FEWEST_CALLS_IN_A_SET_UP = 4
"""Each side makes at least a first call and one sample."""
_FURTHER_SET_UPS_SECONDS = 0.5
"""The most that one case spends on further set-ups in one pair. A slower case gains as much from
a new pair."""

Record = Callable[[Sequence[CaseState], Callable[[], bool]], None]
"""This is given the cases after each pass, and a way to ask whether any budget is left."""
_Plans = dict[CaseState, SamplingPlan]
_Outcomes = dict[Checkout, SetUpResult | Stop]
_Traces = dict[Checkout, TraceResult]


@dataclass
class _Turns:
    """What the sides have measured of a case so far, where whole processes take turns."""

    plan: SamplingPlan
    inspection: Inspection | None = None
    outcomes: _Outcomes = field(default_factory=dict)
    traces: _Traces = field(default_factory=dict)
    is_traced: bool = True
    """False once a side has stopped or gone untraced, which makes the other's trace useless."""
    seconds: float = 0


class Scheduler:
    """Measures in passes. In each, every unsettled case gets one fresh worker on each side, or
    further set-ups in workers that were kept.

    All that it knows of the world is passed in, so that a simulation can drive it.
    """

    def __init__(
        self,
        pool: Workers,
        head: Checkout,
        base: Checkout | None = None,
        *,
        audit: Audit = lambda checkout, modules: None,
        record: Record = lambda states, has_time: None,
        inspect: bool = True,
        clock: Clock = time.monotonic,
        free_bytes: Callable[[], int] = available_bytes,
        rng: random.Random | None = None,
    ) -> None:
        """`inspect` says whether outputs and peak memory are looked at too."""
        self._pool, self._head, self._base = pool, head, base
        self._audit, self._record_reach, self._inspect = audit, record, inspect
        self._clock, self._free_bytes, self._rng = clock, free_bytes, rng or random.Random()

    def run(
        self, states: Sequence[CaseState], planner: Planner, budget: float | None = None
    ) -> list[CaseState]:
        """Add samples and errors to `states`, and return those that the budget left unsettled."""
        settings = self._pool.settings
        budget = settings.budget if budget is None else budget
        self._deadline, self._owes_a_case = self._clock() + budget, budget >= _BUDGET_FOR_ONE_CASE
        self._retries = Retries(
            states,
            self._run_alone,
            self._clock,
            self._deadline,
            has_own_version=bool(self._base and self._base.has_own_version),
        )
        self._seeds_tried: dict[tuple[CaseState, Side], Seeds] = defaultdict(Counter)
        halfway = self._deadline - budget / 2
        self._throttling = Throttling(can_repeat=lambda: self._clock() < halfway)
        self._forecast = Forecast(self._clock, self._deadline)
        self._device_times = DeviceTimes(self._rng)
        self._states, self._residents = states, Residents(self._free_bytes)
        folder = tempfile.TemporaryDirectory(dir=self._pool.scratch, ignore_cleanup_errors=True)
        with folder as out, self._residents:
            self._inspector = Inspector(Path(out), settings.ignore_output)
            return self._run_passes(states, planner)

    def _has_time(self) -> bool:
        return self._owes_a_case or self._clock() < self._deadline

    def _run_passes(self, states: Sequence[CaseState], planner: Planner) -> list[CaseState]:
        waiting = list(states)
        while True:
            has_retried = self._retries.resume()
            unconfirmed = [state for state in waiting if state.unconfirmed]
            ready = [state for state in waiting if state.runs and not state.unconfirmed]
            plans = {state: plan for state, plan in zip(ready, planner(ready), strict=True) if plan}
            waiting = [*plans, *unconfirmed]
            if not (plans or has_retried) or not self._has_time():
                spent = self._pool.settings.budget + self._clock() - self._deadline
                for state, seconds in self._forecast.seconds_to_settle(plans).items():
                    state.update_head(budget_needed=_MARGIN_OF_A_FORECAST * (spent + seconds))
                return waiting
            if plans:
                self._forecast.start_pass(plans)
                self._pool.progress.start_pass(len(waiting), len(states))
                self._run_pass(plans)
                self._record_reach(states, self._has_time)

    def _run_pass(self, plans: _Plans) -> None:
        self._residents.keep_only(list(plans))
        # The order is random, so that no case always inherits the heap of the same neighbour.
        groups = sharing_workers(self._shuffled(list(plans)))
        groups = [states for states in groups if not self._return_to_residents(states, plans)]
        if in_new_pairs := [state for states in groups for state in states]:
            self._pool.change_seed(_seeds_of(in_new_pairs), fresh=False)
        if demanding := [state for state in in_new_pairs if plans[state].fresh_seed]:
            self._pool.change_seed(_seeds_of(demanding), fresh=True)
        for states in groups:
            paired = [self._base] if self._base and states[0].paired else []
            checkouts, own_plans = [self._head, *paired], {state: plans[state] for state in states}
            if states[0].one_at_a_time:
                self._residents.close()
                self._serve_in_turns(checkouts, own_plans)
                continue
            with contextlib.ExitStack() as ending:
                group = ending.enter_context(WorkerGroup(self._pool, checkouts, self._rng))
                if self._serve(group, own_plans):
                    ending.pop_all()

    def _serve(self, group: WorkerGroup, plans: _Plans) -> bool:
        """Give each case a pair. Tell whether the workers stay on as residents."""
        durations, timed = [], []
        for state, plan in plans.items():
            if self._starts(state, self._deadline):
                started = self._clock()
                if self._measure_case(group, state, plan):
                    timed.append(state)
                durations.append(self._clock() - started)
        to_trace = [state for state in timed if not plans[state].refines]
        stays = False
        if durations and len(group.checkouts) == 2:
            # Until every case has run, it is not known how much memory must be left free.
            is_known = all(one.head.processes for one in self._states if one.runs)
            is_traced = any(one.device.has_tracer for one in to_trace)
            is_fit = is_known and not is_traced and not any(one.has_busy_thread for one in plans)
            repeatable = [one for one in timed if plans[one].set_ups and one.can_be_set_up_again]
            # The first case paid for starting the workers, and for any shared set-up.
            stays = self._residents.admit(group, repeatable if is_fit else [], durations[0])
            # Workers that are slow to start, and cannot stay, measure more while they are here.
            spare = durations[0] / 2 if durations[0] > SLOW_START_SECONDS and not stays else 0
            self._set_up_again(group, plans, timed, min(self._deadline, self._clock() + spare))
        for state in to_trace:  # This comes last, since it leaves the workers slower.
            has_time = self._clock() < self._deadline
            self._add_traces(state, self._device_times.take(group, state) if has_time else {})
        return stays

    def _return_to_residents(self, states: list[CaseState], plans: _Plans) -> bool:
        """Measure these cases in workers that were kept, if that pays. Tell whether it did."""
        if not all(plans[one].refines and one.can_be_set_up_again for one in states):
            return False
        returns = self._residents.returns_for({one: _repeat_seconds(one) for one in states})
        for one in self._rng.sample(returns, len(returns)):
            state, group = one.state, one.resident.group
            is_possible = state.can_be_set_up_again and group.has_first_workers
            if is_possible and self._starts(state, self._deadline):
                self._repeat(group, state, plans[state], one.resident.pairs[state])
        return bool(returns)

    def _serve_in_turns(self, checkouts: list[Checkout], plans: _Plans) -> None:
        """Let one side's worker measure the cases and end, before the other side's starts."""
        turns = {state: _Turns(plan) for state, plan in plans.items()}
        # The first side must leave the second as much time, which then does all that it has done.
        until = self._clock() + (self._deadline - self._clock()) / len(checkouts)
        for checkout in self._rng.sample(checkouts, len(checkouts)):
            with WorkerGroup(self._pool, [checkout], self._rng) as group:
                turns = {
                    state: turn
                    for state, turn in turns.items()
                    if self._starts(state, until) and self._take_turn(group, state, turn)
                }
                for state, turn in turns.items():
                    if turn.is_traced and self._clock() < until:
                        turn.traces |= self._device_times.take(group, state)
                    turn.is_traced &= checkout in turn.traces
            until = math.inf
        for state, turn in turns.items():
            if self._conclude(state, turn.plan, turn.outcomes, turn.seconds):
                self._add_traces(state, turn.traces if turn.is_traced else {})

    def _take_turn(self, group: WorkerGroup, state: CaseState, turn: _Turns) -> bool:
        """Add one side's outcome. Tell whether there is one."""
        started = self._clock()
        turn.inspection = turn.inspection or self._inspection_for(state, turn.plan)
        outcomes = self._try(group, state, turn.plan, turn.inspection)
        turn.outcomes |= outcomes
        turn.seconds += self._clock() - started
        turn.is_traced &= not any(isinstance(one, Stop) for one in outcomes.values())
        return bool(outcomes)

    def _starts(self, state: CaseState, until: float) -> bool:
        """Tell whether there is time for a case. If so, show that it begins."""
        if not (self._owes_a_case or self._clock() < until):
            return False
        self._owes_a_case = False
        self._forecast.start_case(state)
        self._pool.progress.start_case(state.label, self._forecast.seconds_left)
        return True

    def _set_up_again(
        self, group: WorkerGroup, plans: _Plans, timed: list[CaseState], spare_until: float
    ) -> None:
        """Add set-ups to the cases that this pair has `timed`. Each gives a new memory layout."""
        for number in range(1, MOST_SET_UPS):
            for state in filter(timed.__contains__, self._shuffled(list(plans))):
                plan = plans[state]
                if not (plan.set_ups and state.can_be_set_up_again and group.has_first_workers):
                    continue
                expected = _repeat_seconds(state)
                planned = number < plan.set_ups and number * expected < _FURTHER_SET_UPS_SECONDS
                if self._clock() + expected < (self._deadline if planned else spare_until):
                    self._repeat(group, state, plan, len(state.head.processes) - 1)

    def _repeat(self, group: WorkerGroup, state: CaseState, plan: SamplingPlan, pair: int) -> None:
        started = self._clock()
        self._measure_case(group, state, plan, pair)
        state.repeat_seconds = self._clock() - started

    def _measure_case(
        self, group: WorkerGroup, state: CaseState, plan: SamplingPlan, pair: int | None = None
    ) -> bool:
        """Tell whether the case has gained samples. With `pair`, they add to that earlier pair."""
        started = self._clock()
        inspection = self._inspection_for(state, plan) if pair is None else Inspection()
        outcomes = self._try(group, state, plan, inspection)
        seconds = self._clock() - started
        return bool(outcomes) and self._conclude(state, plan, outcomes, seconds, pair)

    def _inspection_for(self, state: CaseState, plan: SamplingPlan) -> Inspection:
        if not self._inspect:
            return Inspection()
        return self._inspector.next_for(state, memory=plan.reads_memory)

    def _conclude(
        self,
        state: CaseState,
        plan: SamplingPlan,
        outcomes: _Outcomes,
        seconds: float,
        pair: int | None = None,
    ) -> bool:
        """Record a set-up's samples or follow its stops up. Tell whether it has given samples."""
        on_head = outcomes.get(self._head)
        on_base = outcomes.get(self._base) if self._base else None
        head_stop, base_stop = (
            one if isinstance(one, Stop) else None for one in (on_head, on_base)
        )
        if not (head_stop or base_stop):
            assert isinstance(on_head, SetUpResult) and not isinstance(on_base, Stop)
            return self._record(state, on_head, on_base, pair)
        if pair is not None:
            # The case has just passed in these workers, and nobody promised that it can twice.
            state.once_in_a_process = True
            if head_stop and not base_stop:
                state.second_set_up = head_stop.failure
        else:
            self._retries.settle(state, plan, head_stop, base_stop, seconds)
        return False

    def _record(
        self, state: CaseState, on_head: SetUpResult, on_base: SetUpResult | None, pair: int | None
    ) -> bool:
        state.head_attempts.passed = True
        state.base_attempts.passed |= on_base is not None
        clocks = (one.samples.clock_mhz for one in (on_head, on_base) if one)
        if self._throttling.rejects(state, clocks) or not _has_same_laps(state, on_head, on_base):
            return False
        if on_base and on_base.output and on_head.output:
            checks = self._inspector.compare(state, on_base.output, on_head.output)
            on_base, on_head = _with(on_base, output=checks[0]), _with(on_head, output=checks[1])
        if on_base and pair is None:
            pair = len(state.head.processes)
        state.head = _with_result(state.head, on_head, pair)
        if state.base and on_base:
            state.base = _with_result(state.base, on_base, pair)
        return True

    def _add_traces(self, state: CaseState, traces: _Traces) -> None:
        clocks = (trace.clock_mhz for trace in traces.values() if trace.seconds)
        kept = {} if self._throttling.rejects(state, clocks) else traces
        on_base = kept.get(self._base) if self._base else None
        self._device_times.add(state, kept.get(self._head), on_base)

    def _attempt(
        self, group: WorkerGroup, state: CaseState, plan: SamplingPlan, inspection: Inspection
    ) -> _Outcomes:
        try:
            given = group, state, inspection, self._audit
            if state.needs_fresh_process:
                taken = ColdSampler(*given).run()
            elif state.program:
                taken = sample_program(state.program, group, state, self._audit, self._rng)
            else:
                taken = CaseSampler(*given, self._clock, self._rng).run(plan)
            results = [_with(result, hash_seed=group.hash_seed) for result in taken]
            return dict(zip(group.checkouts, results, strict=True))
        except Stopped as stopped:
            return dict(group.recover(stopped))
        except TryAgain:
            group.finish_quietly()
            raise

    def _try(
        self, group: WorkerGroup, state: CaseState, plan: SamplingPlan, inspection: Inspection
    ) -> _Outcomes:
        """Return no outcomes if the case is to be tried again in the next pass."""
        try:
            return self._attempt(group, state, plan, inspection)
        except TryAgain:
            group.end()
            return {}

    def _run_alone(self, state: CaseState, side: Side, plan: SamplingPlan) -> Stop | None:
        """Try a side again. Raise OutOfTime if the budget, and not `timeout`, ends the try."""
        pool, checkout = self._pool, self._base if self._base and side else self._head
        self._residents.close()
        # This uses a copy, so that one side's speed does not set the calls for both.
        unmeasured = state.head.model_copy(update={"processes": []})
        copy = CaseState(unmeasured, state.listing, version=side or "head")
        pool.progress.show(f"trying {state.label} again on {'base' if side else 'head'}")
        pool.change_seed(self._seeds_tried[state, side], fresh=False)
        while (left := self._deadline - self._clock()) > 0:
            with WorkerGroup(pool, [checkout], self._rng) as group, contextlib.suppress(TryAgain):
                if is_cut := left < pool.settings.timeout:
                    group.settings = pool.settings.model_copy(update={"timeout": left})
                outcome = self._attempt(group, copy, plan, Inspection())[checkout]
                self._seeds_tried[state, side][group.hash_seed] += 1
                if not isinstance(outcome, Stop):
                    return None
                if not (is_cut and outcome.failure and outcome.failure.kind == "timeout"):
                    return outcome
        raise OutOfTime

    def _shuffled(self, states: list[CaseState]) -> list[CaseState]:
        return self._rng.sample(states, len(states))


def _repeat_seconds(state: CaseState) -> float:
    shortest = _FEWEST_CALLS_IN_A_SET_UP * max(state.call_seconds, BRIEF.seconds)
    return state.repeat_seconds or shortest


def _seeds_of(states: Iterable[CaseState]) -> Seeds:
    return Counter(process.hash_seed for state in states for process in state.head.processes)


def _has_same_laps(state: CaseState, on_head: SetUpResult, on_base: SetUpResult | None) -> bool:
    """Tell whether both sides have timed the same phases, and see to it that the next ones do."""
    state.kept_laps, is_fair = None, True
    if state.base and on_base:
        state.kept_laps, is_fair = laps_to_keep(
            ([*state.base.metrics, *on_base.metrics], on_base.samples),
            ([*state.head.metrics, *on_head.metrics], on_head.samples),
        )
    return is_fair


def _with(result: SetUpResult, **fields: object) -> SetUpResult:
    return replace(result, samples=result.samples.model_copy(update=fields))


def _with_result(measurement: Measurement, result: SetUpResult, pair: int | None) -> Measurement:
    processes = list(measurement.processes)
    if pair is not None and pair < len(processes):
        processes[pair] = processes[pair].followed_by(result.samples)
    else:
        processes.append(result.samples.model_copy(update={"pair": pair}))
    did_no_work = measurement.did_no_work if result.did_no_work is None else result.did_no_work
    return measurement.model_copy(
        update={
            "processes": processes,
            "metrics": with_earlier_laps(result.metrics, measurement.metrics),
            "flops": result.flops,
            "bytes_moved": result.bytes_moved,
            "memory_source": result.memory_source or measurement.memory_source,
            "did_no_work": did_no_work,
        }
    )
