"""Sampling a case that gives a number of its own, such as a size or a time in another process."""

import math
from collections.abc import Callable, Sequence

from ci_bench.formats.units import Directions, ForeignUnit, known_unit
from ci_bench.measure.worker import Stop, Stopped, Worker
from ci_bench.model.run import MetricSpec, ProcessSamples
from ci_bench.worker import protocol
from ci_bench.worker.own_numbers import OWN_NUMBER, ReadScale, Scale

_MOST_ROUNDS = 5
_SECONDS_FOR_ROUNDS = 0.3


def gives_own_number(prepared: protocol.Prepared) -> bool:
    return any(spec["name"] == OWN_NUMBER for spec in prepared["metrics"])


def sample_own_numbers(
    order: Sequence[Worker],
    prepared: dict[Worker, protocol.Prepared],
    call_seconds: float,
    sample: Callable[[Worker], protocol.Sampled],
    timeout: float,
) -> dict[Worker, tuple[ProcessSamples, list[MetricSpec]]]:
    """Take a few samples in turn. Nothing needs warming up, and no stall is looked for."""
    units = {one: _unit_of(one, timeout) for one in order if gives_own_number(prepared[one])}
    values: dict[Worker, list[float]] = {worker: [] for worker in order}
    for _ in range(min(math.ceil(_SECONDS_FOR_ROUNDS / call_seconds), _MOST_ROUNDS)):
        for worker in order:
            taken = sample(worker)
            values[worker].append(taken["metrics"].get(OWN_NUMBER, taken["seconds"]))
    return {one: _as_samples(values[one], units.get(one, ForeignUnit())) for one in order}


def _unit_of(worker: Worker, timeout: float) -> ForeignUnit:
    """Read the unit as `import` does, so that the case continues its imported history."""
    text, higher_is_better, is_cost = Scale(*worker.ask(ReadScale(), timeout))
    may_guess = is_cost or higher_is_better is not None or known_unit(text)
    unit = Directions().unit(text, "", higher_is_better) if may_guess else None
    if unit is None:
        reason = f"its unit, {text!r:.40}, does not say which way is better"
        advice = "; set its attribute higher_is_better" if is_cost else ""
        raise Stopped({worker: Stop(skipped=reason + advice)})
    return unit


def _as_samples(numbers: list[float], unit: ForeignUnit) -> tuple[ProcessSamples, list[MetricSpec]]:
    values = [math.nan if value is None else value for value in map(unit.convert, numbers)]
    if unit.is_wall_time:
        return ProcessSamples(calls=1, seconds=values), []
    samples = ProcessSamples(calls=1, seconds=[], metrics={unit.measure.name: values})
    return samples, [MetricSpec.of(unit.measure)]
