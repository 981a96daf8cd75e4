"""Measuring one case in one crew: set-up, warm-up, rounds in turn, teardown."""

import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.devices.memory import fits_twice
from ci_bench.measure.inspection import Inspection
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.listing import SHORTEST_IMPORT_TIMEOUT
from ci_bench.measure.outputs import Output
from ci_bench.measure.plan import SamplingPlan
from ci_bench.measure.pool import Side, WorkerGroup
from ci_bench.measure.worker import Stopped, Worker, ask_all
from ci_bench.model.run import MetricSpec, ProcessSamples
from ci_bench.worker.placement import current_core
from ci_bench.worker.protocol import Message

SLOW_CALL_SECONDS = 0.25
"""The first call of anything slower is all its warm-up."""
MAX_WARM_UP_ROUNDS = 30
MAX_WARM_UP_SECONDS = 1.0
NO_WORK_FACTOR = 1.5
_SINGLE_USE_FACTOR = 100
_SLOWDOWN_TO_RECALIBRATE = 100

Audit = Callable[[Side, dict[str, str]], None]
"""Is told the modules that a side has imported."""


@dataclass(frozen=True)
class Visited:
    samples: ProcessSamples
    metrics: list[MetricSpec]
    flops: float | None
    bytes_moved: float | None
    did_no_work: bool | None
    """Asked on the first visit only."""
    memory_source: str = ""
    output: Output | None = None


class DoesNotFitTwice(Exception):
    pass


class InspectionFailed(Exception):
    """Reading the output or the memory failed, which is no fault of the case's."""


class Visit:
    def __init__(
        self, crew: WorkerGroup, trial: CaseState, audit: Audit, inspection: Inspection
    ) -> None:
        self._inspection = inspection
        self._crew = crew
        self._trial = trial
        self._audit = audit
        self._timeout = crew.sides[0].project.settings.timeout
        self._workers = crew.ready_for(trial)
        # The controller is about to wait, so its own core is about to be free.
        self._core = current_core() if len(self._workers) > 1 else None
        self._prepared: dict[Worker, Message] = {}
        self._first_calls: dict[Worker, float] = {}
        self._outputs: dict[Worker, Output] = {}

    def run(self, effort: SamplingPlan) -> list[Visited]:
        """In the order of the crew's sides. Raises Stopped, and this module's exceptions."""
        trial, first = self._trial, not self._trial.head.processes
        for worker in self._workers:
            worker.forget_output()
        if first:
            self._start_one_by_one()
        else:
            self._start(self._workers)
        # In the second call, whatever the clock says: some cases grow with every call.
        measured = self._workers if self._inspection.memory else []
        peaks = [self._inspect(worker, "memory", "peak_memory") for worker in measured]
        for worker in self._workers if self._inspection.dtypes else ():
            dtypes = tuple(self._inspect(worker, "output", "working_dtypes")["dtypes"])
            self._outputs[worker] = replace(self._outputs[worker], working_dtypes=dtypes)
        order = random.sample(self._workers, len(self._workers))
        calls = self._warm_up(order, effort.sample)
        trial.single_use |= first and all(map(self._works_only_once, order))
        if trial.single_use and trial.paired:
            answers = {one: [{"seconds": self._first_calls[one]}] for one in order}
            visited = [self._summarise(one, answers[one], 1, False) for one in self._workers]
        else:
            answers = self._sample(order, calls, effort.rounds(calls, trial.call_seconds))
            visited = [self._summarise(one, answers[one], calls, first) for one in self._workers]
        if first:
            # After the samples, which it must not disturb. It may have to import its reference.
            checked = ask_all(self._workers, "check", max(self._timeout, SHORTEST_IMPORT_TIMEOUT))
            trial.unchecked = checked[0].get("unchecked", trial.unchecked)
        finished = ask_all(self._workers, "finish", self._timeout)
        for index, (worker, peak) in enumerate(zip(measured, peaks, strict=True)):
            level = self._inspect(worker, "memory", "memory_level")
            visited[index] = _with_peak(visited[index], peak, level)
        if any(one["sets_settings"] for one in finished):
            trial.alone = True
            self._crew.dismiss()
        return visited

    def _sample(self, order: list[Worker], calls: int, rounds: int) -> dict[Worker, list[Message]]:
        answers: dict[Worker, list[Message]] = {worker: [] for worker in order}
        for _ in range(rounds):
            for worker in order:
                answers[worker].append(self._one_sample(worker, calls))
        return answers

    def _one_sample(self, worker: Worker, calls: int) -> Message:
        return worker.ask("sample", self._timeout, calls=calls, core=self._core)

    def _works_only_once(self, worker: Worker) -> bool:
        """As a test's target that empties its input, or remembers its answer."""
        is_far_slower = self._first_calls[worker] > _SINGLE_USE_FACTOR * self._trial.call_seconds
        return bool(self._prepared[worker].get("called_once")) and is_far_slower

    def _inspect(
        self, worker: Worker, subject: Literal["memory", "output"], request: str, **arguments: str
    ) -> Message:
        try:
            return worker.ask(request, max(self._timeout, SHORTEST_IMPORT_TIMEOUT), **arguments)
        except Stopped as stopped:
            failure = stopped.stop.failure
            self._trial.unreadable[subject] = failure.message if failure else "it was skipped"
            raise InspectionFailed from stopped

    def _start_one_by_one(self) -> None:
        """Until the case is known to fit twice, and to import its own side's code."""
        for index, (side, worker) in enumerate(zip(self._crew.sides, self._workers, strict=True)):
            if index and not fits_twice(self._workers[0].ask("memory", START_TIMEOUT), worker.pid):
                raise DoesNotFitTwice
            self._start([worker])
            self._audit(side, worker.ask("modules", START_TIMEOUT)["modules"])

    def _start(self, workers: list[Worker]) -> None:
        case = self._trial.head.case
        names = {"file": case.file, "case_id": case.id, "framework": case.framework}
        answers = ask_all(workers, "prepare", self._timeout, **names)
        self._prepared.update(zip(workers, answers, strict=True))
        for worker in random.sample(workers, len(workers)):
            file = self._inspection.new_output_file()
            answer = worker.ask(
                "first_call", self._timeout, keep_result=bool(file), core=self._core
            )
            self._first_calls[worker] = answer["seconds"]
            if file:
                description = self._inspect(worker, "output", "output", file=str(file))
                self._outputs[worker] = Output(file, description)

    def _warm_up(self, order: list[Worker], sample_seconds: float) -> int:
        """Until times settle. The first time, this also finds the calls for a sample."""
        trial = self._trial
        if trial.calls and trial.call_seconds > SLOW_CALL_SECONDS:
            return trial.calls
        if trial.calls and self._became_far_slower(order):
            trial.calls = None
        calls, best, steady = trial.calls or 1, math.inf, 0
        started = time.monotonic()
        for _ in range(MAX_WARM_UP_ROUNDS):
            seconds = max(self._wall_seconds(worker, calls) for worker in order)
            steady = steady + 1 if seconds > 0.9 * best else 0
            best = min(best, seconds)
            if trial.calls and seconds < 1.25 * trial.call_seconds:
                break  # About as fast as the first workers became.
            if trial.calls is None and calls * best < 0.8 * sample_seconds:
                calls, steady = min(10 * calls, math.ceil(sample_seconds / best)), 0
            elif steady >= 2 or time.monotonic() - started > MAX_WARM_UP_SECONDS:
                break
        if trial.calls is None:
            trial.calls, trial.call_seconds = calls, best
        return calls

    def _became_far_slower(self, order: list[Worker]) -> bool:
        """As when another case has filled what they share. A whole batch could take minutes."""
        limit = max(_SLOWDOWN_TO_RECALIBRATE * self._trial.call_seconds, 2e-5)
        suspects = [worker for worker in order if self._first_calls[worker] > limit]
        later = [min(self._wall_seconds(one, 1) for _ in range(3)) for one in order if suspects]
        return max(later, default=0) > limit

    def _wall_seconds(self, worker: Worker, calls: int) -> float:
        """For one call, its reset included."""
        return float(self._one_sample(worker, calls)["wall_seconds"] / calls)

    def _summarise(
        self, worker: Worker, answers: list[Message], calls: int, first: bool
    ) -> Visited:
        prepared = self._prepared[worker]
        metrics = [MetricSpec.model_validate(one) for one in prepared["metrics"]]
        samples = ProcessSamples(
            calls=calls,
            seconds=[answer["seconds"] for answer in answers],
            metrics={m.name: [answer["metrics"][m.name] for answer in answers] for m in metrics},
            first_call_seconds=self._first_calls[worker],
        )
        did_no_work = None
        if first:
            empty = worker.ask("empty_sample", self._timeout, calls=calls)["seconds"]
            did_no_work = self._trial.single_use or min(samples.seconds) <= NO_WORK_FACTOR * empty
        work = prepared["flops"], prepared["bytes_moved"]
        return Visited(samples, metrics, *work, did_no_work, output=self._outputs.get(worker))


def _with_peak(visited: Visited, peak: Message, level: Message) -> Visited:
    """Without imports, workspaces and other cases' data, so that its neighbours do not matter."""
    held = max(peak["level"] - level["bytes"], peak["arrays"])
    own = {"peak_bytes": held + peak["extra"], "worker_bytes": peak["level"] + peak["extra"]}
    return replace(
        visited, samples=visited.samples.model_copy(update=own), memory_source=peak["source"]
    )
