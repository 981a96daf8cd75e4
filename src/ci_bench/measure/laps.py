"""Turning the phases that workers report into measures, and keeping both sides' phases alike."""

from collections.abc import Iterable, Sequence

from ci_bench.model.measures import lap_time
from ci_bench.model.run import MetricSpec, ProcessSamples
from ci_bench.worker import protocol
from ci_bench.worker.laps import REST

Side = tuple[Iterable[MetricSpec], ProcessSamples]
"""All the measures that a side has shown so far, and its latest samples."""


def phase_samples(taken: Sequence[protocol.Sampled]) -> dict[str, list[float]]:
    """Give each phase a value in every sample. A call without a lap is all `rest`."""
    names = dict.fromkeys(name for sample in taken for name in sample.get("phases", ()))
    phases = [sample.get("phases") or {REST: sample["seconds"]} for sample in taken]
    return {name: [one.get(name, 0.0) for one in phases] for name in names}


def lap_specs(names: Iterable[str]) -> list[MetricSpec]:
    """Describe the phases in the order of the call, with `rest` last."""
    ordered = sorted(dict.fromkeys(names), key=lambda name: name == REST)
    return [MetricSpec.of(lap_time(name)) for name in ordered]


def with_earlier_laps(latest: list[MetricSpec], earlier: Iterable[MetricSpec]) -> list[MetricSpec]:
    """Keep a lap that only some workers reach among the measures."""
    return [*latest, *(spec for spec in earlier if spec.lap and spec not in latest)]


def laps_to_keep(base: Side, head: Side) -> tuple[list[str] | None, bool]:
    """Name the laps that both sides have, or None if that is all. Tell whether the samples count.

    A lap of one side alone would make only that side wait for the device, and would give the next
    phase another meaning there. So it is not timed, and a pair that has timed it is taken again.
    """
    on_base, on_head = (
        {spec.name for spec in specs if spec.lap} - {REST} for specs, _ in (base, head)
    )
    if on_base == on_head:
        return None, True
    timed_alone = (on_base - on_head) & base[1].metrics.keys()
    timed_alone |= (on_head - on_base) & head[1].metrics.keys()
    return sorted(on_base & on_head), not timed_alone
