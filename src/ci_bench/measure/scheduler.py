"""Giving fresh workers to the cases that still need them, until none does or the budget ends."""

import random
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from ci_bench.measure.case_state import CaseState, Version, companies
from ci_bench.measure.inspection import Inspection, Inspector
from ci_bench.measure.plan import MOST_SET_UPS, SamplingPlan
from ci_bench.measure.pool import Side, WorkerGroup
from ci_bench.measure.progress import Progress
from ci_bench.measure.retries import Triage, share_collision
from ci_bench.measure.sampling import (
    Audit,
    DoesNotFitTwice,
    InspectionFailed,
    Visit,
    Visited,
)
from ci_bench.measure.worker import Stop, Stopped
from ci_bench.model.run import Measurement, OutputCheck

_DEAR_START_SECONDS = 1.0
_CALLS_IN_A_VISIT = 4
"""At the least: a first call and a sample, on each side."""
_QUICK_REVISITS_SECONDS = 0.5
"""For all of one case in one pair. A slower case gets as much from a new pair."""

Plan = Callable[[Sequence[CaseState]], Sequence[SamplingPlan | None]]
"""The next visit of each trial. None once it is settled."""


class BenchmarkFiles(Protocol):
    """Base's checkout, whose benchmark files can be head's or its own."""

    @property
    def differ(self) -> bool: ...

    def use(self, version: Version) -> None: ...


class Scheduler:
    def __init__(
        self,
        head: Side,
        progress: Progress,
        base: tuple[Side, BenchmarkFiles] | None = None,
        audit: Audit = lambda side, modules: None,
        *,
        times_only: bool = False,
    ) -> None:
        self._times_only = times_only
        self._head = head
        self._progress = progress
        self._base = base
        self._audit = audit

    def run(self, trials: Sequence[CaseState], plan: Plan) -> list[CaseState]:
        """Returns the trials that the budget left unsettled."""
        self._trials = trials
        with tempfile.TemporaryDirectory(prefix="ci-bench-", ignore_cleanup_errors=True) as folder:
            self._inspector = Inspector(Path(folder), self._head.project.settings.ignore_output)
            return self._run_passes(trials, plan)

    def _run_passes(self, trials: Sequence[CaseState], plan: Plan) -> list[CaseState]:
        deadline = time.monotonic() + self._head.project.settings.budget
        waiting = list(trials)
        number = 0
        while True:
            waiting = [trial for trial in waiting if trial.runs]
            planned = zip(waiting, plan(waiting), strict=True)
            efforts = {trial: effort for trial, effort in planned if effort}
            if not efforts or time.monotonic() > deadline:
                return list(efforts)
            number += 1
            self._progress.start_pass(number, len(efforts), len(trials))
            waiting = list(efforts)
            # Shuffled, so that no case always inherits the heap of the same neighbour.
            for company in companies(random.sample(waiting, len(waiting))):
                sides = [self._head, *([self._base[0]] if self._base and company[0].paired else [])]
                with WorkerGroup(sides) as crew:
                    self._serve(crew, {trial: efforts[trial] for trial in company}, deadline)

    def _serve(
        self, crew: WorkerGroup, efforts: dict[CaseState, SamplingPlan], deadline: float
    ) -> None:
        durations = []
        for trial, effort in efforts.items():
            if (started := time.monotonic()) < deadline:
                self._progress.start_case(trial.head.case.title, trial.head.backend)
                self._visit(crew, trial, effort)
                durations.append(time.monotonic() - started)
        if durations and len(crew.sides) == 2:
            # The first visit paid for starting the workers, and for any shared set-up.
            spare = durations[0] / 2 if durations[0] > _DEAR_START_SECONDS else 0
            self._revisit(crew, efforts, spare, deadline)

    def _revisit(
        self,
        crew: WorkerGroup,
        efforts: dict[CaseState, SamplingPlan],
        spare_seconds: float,
        deadline: float,
    ) -> None:
        """Each new set-up lays a case out anew in memory. Spare time buys more than are planned."""
        spare_until = min(deadline, time.monotonic() + spare_seconds)
        for number in range(1, MOST_SET_UPS):
            for trial, effort in random.sample(list(efforts.items()), len(efforts)):
                if not (effort.set_ups and trial.can_be_revisited and crew.is_original):
                    continue
                started = time.monotonic()
                expected = trial.revisit_seconds or _CALLS_IN_A_VISIT * trial.call_seconds
                planned = number < effort.set_ups and number * expected < _QUICK_REVISITS_SECONDS
                if started + expected < (deadline if planned else spare_until):
                    self._visit(crew, trial, effort, same_pair=True)
                    trial.revisit_seconds = time.monotonic() - started

    def _visit(
        self, crew: WorkerGroup, trial: CaseState, effort: SamplingPlan, *, same_pair: bool = False
    ) -> None:
        if self._base and trial.paired:
            self._base[1].use(trial.version)
        looks = Inspection() if same_pair or self._times_only else self._inspector.next_for(trial)
        try:
            if trial.one_at_a_time:
                outcomes = {
                    side: self._attempt_alone(side, trial, effort, looks)
                    for side in random.sample(crew.sides, len(crew.sides))
                }
            else:
                outcomes = self._attempt(crew, trial, effort, looks)
        except (DoesNotFitTwice, InspectionFailed) as obstacle:
            crew.dismiss()
            trial.one_at_a_time |= isinstance(obstacle, DoesNotFitTwice)
            return
        on_head = outcomes.get(self._head)
        on_base = outcomes.get(self._base[0]) if self._base else None
        if isinstance(on_head, Stop) or isinstance(on_base, Stop):
            if same_pair:  # It has just passed, and nobody promised that it can do so twice.
                trial.once_in_a_process = True
                if isinstance(on_head, Stop) and not isinstance(on_base, Stop):
                    trial.second_set_up = on_head.failure
                return
            triage = Triage(
                trial,
                solo=lambda version: self._solo(trial, version, effort),
                files_differ=bool(self._base and self._base[1].differ),
            )
            triage.settle(
                on_head if isinstance(on_head, Stop) else None,
                on_base if isinstance(on_base, Stop) else None,
            )
            share_collision(trial, self._trials)
            return
        assert on_head
        trial.head_record.passed = True
        trial.base_record.passed |= on_base is not None
        if on_base and on_base.output and on_head.output:
            checks = self._inspector.compare(trial, on_base.output, on_head.output)
            on_base, on_head = map(_with_check, (on_base, on_head), checks)
        pair = len(trial.head.processes) - same_pair if on_base else None
        trial.head = _with_visit(trial.head, on_head, pair)
        if trial.base and on_base:
            trial.base = _with_visit(trial.base, on_base, pair)

    def _attempt(
        self, crew: WorkerGroup, trial: CaseState, effort: SamplingPlan, looks: Inspection
    ) -> dict[Side, Visited | Stop]:
        try:
            visited = Visit(crew, trial, self._audit, looks).run(effort)
        except Stopped as stopped:
            return dict(crew.recover(stopped))
        except InspectionFailed:
            crew.recover(Stopped({}))  # The case's teardown still runs.
            raise
        return dict(zip(crew.sides, visited, strict=True))

    def _attempt_alone(
        self, side: Side, trial: CaseState, effort: SamplingPlan, looks: Inspection
    ) -> Visited | Stop:
        with WorkerGroup([side]) as crew:
            return self._attempt(crew, trial, effort, looks)[side]

    def _solo(self, trial: CaseState, version: Version | None, effort: SamplingPlan) -> Stop | None:
        side = self._head
        if self._base and version:
            side = self._base[0]
            self._base[1].use(version)
        # A copy, so that one side's speed does not set the calls for both.
        stand_in = CaseState(trial.head.model_copy(update={"processes": []}), trial.listing)
        outcome = self._attempt_alone(side, stand_in, effort, Inspection())
        return outcome if isinstance(outcome, Stop) else None


def _with_check(visited: Visited, check: OutputCheck) -> Visited:
    return replace(visited, samples=visited.samples.model_copy(update={"output": check}))


def _with_visit(measurement: Measurement, visited: Visited, pair: int | None) -> Measurement:
    processes = list(measurement.processes)
    if pair is not None and pair < len(processes):
        processes[pair] = processes[pair].followed_by(visited.samples)
    else:
        processes.append(visited.samples.model_copy(update={"pair": pair}))
    changes = {
        "processes": processes,
        "metrics": visited.metrics,
        "flops": visited.flops,
        "bytes_moved": visited.bytes_moved,
        "memory_source": visited.memory_source or measurement.memory_source,
    }
    if visited.did_no_work is None:
        return measurement.model_copy(update=changes)
    return measurement.model_copy(update=changes | {"did_no_work": visited.did_no_work})
