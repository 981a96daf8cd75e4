"""Giving one of a command's cases its next sample on each side."""

import random

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.commands.program import Program
from ci_bench.measure.pool import WorkerGroup
from ci_bench.measure.sampling import Audit, SetUpResult, TryAgain
from ci_bench.measure.worker import Stop, Stopped


def sample_program(
    program: Program, group: WorkerGroup, state: CaseState, audit: Audit, rng: random.Random
) -> list[SetUpResult]:
    """Return a result for each of the group's checkouts. Raise Stopped or TryAgain."""
    workers, case_id, is_first = (
        state.workers_from(group),
        state.head.case.id,
        not state.head.processes,
    )
    is_retry = is_first and not state.paired
    outputs = program.outputs_for(case_id, group, workers, state.version, rng, is_retry=is_retry)
    for checkout, output in zip(group.checkouts, outputs, strict=True) if is_first else ():
        audit(checkout, output.used)
    if not group.is_running and not any(output.stop for output in outputs):
        program.forget_runs()  # The audit has added a generated file to base's tree.
        raise TryAgain
    _, title = program.cases[case_id]
    found = [output.of(title) for output in outputs]
    stops = {
        worker: one for worker, one in zip(workers, found, strict=True) if isinstance(one, Stop)
    }
    if stops:
        raise Stopped(stops)
    return [
        SetUpResult(one.processes[0], one.metrics, None, None, False, one.memory_source)
        for one in found
        if not isinstance(one, Stop)
    ]
