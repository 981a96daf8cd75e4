"""Explaining a slowdown from the profiles of base and head."""

import statistics
from collections.abc import Sequence

from ci_bench.explain.calibration import Calibrated, calibrate
from ci_bench.explain.diagnoses import (
    OPENINGS,
    Clues,
    UsualCause,
    calls_phrase,
    diagnose,
    is_fused,
    place_phrase,
    quoted,
)
from ci_bench.explain.profile import Difference, Profile, count, differences, net_gain, typical
from ci_bench.model.comparison import Cause, Explanation, Location
from ci_bench.model.record import name_some
from ci_bench.worker.frameworks.recorder import WHOLE_GRAPH

_SHARE_TO_ACCOUNT_FOR = 0.5
_LEAST_REPRODUCED = 0.4
_LEAST_SCALE = 0.5
_SMALLEST_SHARE = 0.03
_MOST_EXCESS = 3
"""Causes that add this many times the slowdown describe something other than the timed calls."""
_MOST_EXCESS_OF_THE_SAME_WORK = 1.5
_ALIKE = 0.15
_MOST_CAUSES = 8
_UNEXPLAINED = "The profile does not account for the slowdown"


def explain(
    base: Profile, head: Profile, ratio: float, seconds: float | None = None, *, on_gpu: bool
) -> Explanation:
    """Explain the slowdown by `ratio`, which the timed pairs measured.

    `seconds` is base's time in those pairs. The causes' times are given on that scale.
    """
    fitted = calibrate(base, head, ratio)
    # Use the machine's speed now, which may not be its speed when the pairs were timed.
    expected = (ratio - 1) * min(base.seconds)
    # Much of a large slowdown can be page faults, of which each process has its own amount.
    now = statistics.median(head.seconds) - statistics.median(base.seconds)
    is_reproduced = now >= expected * _LEAST_REPRODUCED
    expected = min(expected, max(now, expected * _LEAST_REPRODUCED)) if now > 0 else expected

    recorded = {one.head.key: one for one in differences(base, head)}
    everything = differences(fitted.base, fitted.head)
    real = [
        one
        for one in everything
        if (raw := recorded[one.head.key]).is_real and raw.added * one.added > 0
        if not (on_gpu and _only_waits(raw))
        if raw.does_other_work or one.name not in head.too_short
        if raw.does_other_work or one.added < 0 or (is_reproduced and _is_credible(raw, fitted))
    ]
    # Scaling shrinks a true difference too, where the overhead was the same on both sides.
    expected *= max(fitted.scale, _LEAST_SCALE)
    real = _accounting_for(expected, _without_moves(real)) or _accounting_for(expected, real)
    gains, causes = _causes(real, fitted, (seconds or fitted.base_seconds) / fitted.base_seconds)
    clues = Clues(base, head, everything, gains, on_gpu)
    diagnosis = diagnose(clues)
    if not causes:
        summary, place = _unexplained(clues, diagnosis)
        return Explanation(summary=summary + _untimed(head.too_short), location=place)
    place = _place_to_name(causes, diagnosis)
    return Explanation(
        summary=_summary(gains[0], causes[0], diagnosis, place)
        + _untimed([one.name for one in causes if one.name in head.too_short]),
        causes=causes,
        location=place,
        diagnosis=diagnosis.name if diagnosis else None,
    )


def _is_credible(one: Difference, fitted: Calibrated) -> bool:
    """Tell whether the growth of unchanged work, of which time is the only evidence, can be true.

    It must fit into the call and into the slowdown, and be more than the profiler itself adds.
    """
    overhead = 0 if one.head.kind == "kernel" else fitted.overhead
    fits_the_call = typical(one.head) <= (1 + _ALIKE) * fitted.head_seconds
    return fits_the_call and overhead < one.added <= _MOST_EXCESS_OF_THE_SAME_WORK * fitted.added


def _without_moves(real: Sequence[Difference]) -> list[Difference]:
    """Leave out each gain that a like loss matches, as when a function is renamed."""
    kept = list(real)
    for gain in (one for one in real if one.added > 0):
        for loss in kept:
            is_alike = abs(gain.added + loss.added) < -_ALIKE * loss.added
            if is_alike and loss.head.kind == gain.head.kind and not is_fused(loss):
                kept = [one for one in kept if one is not gain and one is not loss]
                break
    return kept


def _causes(
    real: Sequence[Difference], fitted: Calibrated, pace: float
) -> tuple[list[Difference], list[Cause]]:
    """Return the differences that gained time, and the largest of them as causes.

    `pace` turns the profile's seconds into those of the timed pairs.
    """
    gains = [one for one in real if one.added > 0]
    gross, net = net_gain(gains), net_gain(real)
    # Where something else became faster, the gains may add up to that much more than the slowdown.
    allowed = fitted.added + gross - net
    if not gains or fitted.added <= 0 or gross > _MOST_EXCESS * allowed:
        return [], []
    whole, kept = gross / min(net / fitted.added, 1), min(allowed / gross, 1)
    shown = [one for one in gains if one.added >= _SMALLEST_SHARE * whole][:_MOST_CAUSES]
    causes = []
    for one in shown:
        is_counted = bool(one.base.calls or one.head.calls)
        causes.append(
            Cause(
                name=one.name,
                kind=one.head.kind,
                base_calls=one.base.calls if is_counted else None,
                head_calls=one.head.calls if is_counted else None,
                base_seconds=typical(one.base) * pace,
                head_seconds=(typical(one.base) + one.added * kept) * pace,
                share=one.added / whole,
                detail=_detail(one, fitted.base, fitted.head),
                location=one.location,
            )
        )
    return gains if causes else [], causes


def _only_waits(one: Difference) -> bool:
    """Tell whether an operator does what it did, and so can only be waiting for the GPU."""
    is_unchanged = not one.more_calls and one.base.inputs == one.head.inputs
    return one.head.kind == "operator" and is_unchanged and not one.other_mode


def _accounting_for(expected: float, real: Sequence[Difference]) -> list[Difference]:
    """Return the kernels, or else the host's work, if they add enough to explain the slowdown.

    A GPU works while the host does, so their times do not add up.
    """
    on_device = [one for one in real if one.head.kind == "kernel"]
    on_host = [one for one in real if one.head.kind != "kernel"]
    enough = _SHARE_TO_ACCOUNT_FOR * expected
    return next((lane for lane in (on_device, on_host) if net_gain(lane) >= enough), [])


def _detail(one: Difference, base: Profile, head: Profile) -> str:
    if one.name == WHOLE_GRAPH:
        return _added_primitives(base, head)
    parts = []
    if one.head.via and one.more_calls > 0:
        new_callers = [name for name in one.head.via if name not in one.base.via]
        parts.append(f"through {quoted((new_callers or one.head.via)[0])}")
    if one.base.calls and one.new_dtypes:
        parts.append(f"now in {one.new_dtypes[0]}")
    elif (
        one.base.calls
        and one.head.calls
        and not one.more_calls
        and one.base.inputs != one.head.inputs
    ):
        has_same_shapes = one.head.shapes and one.head.shapes == one.base.shapes
        parts.append("on other dtypes" if has_same_shapes else "on other shapes")
    return ", ".join(parts + [f"kernel {quoted(name)}" for name in one.head.kernels[:1]])


def _added_primitives(base: Profile, head: Profile) -> str:
    added = {name: n - base.primitives.get(name, 0) for name, n in head.primitives.items()}
    most = sorted((name for name in added if added[name] > 0), key=lambda name: -added[name])[:3]
    return ", ".join(
        f"{quoted(name)} {count(base.primitives.get(name, 0))} → {count(head.primitives[name])}"
        for name in most
    )


def _place_to_name(causes: Sequence[Cause], diagnosis: UsualCause | None) -> Location | None:
    changed = (one.location for one in causes[:3] if one.location and one.location.changed)
    return (diagnosis and diagnosis.location) or next(changed, causes[0].location)


def _summary(
    top: Difference, first: Cause, diagnosis: UsualCause | None, place: Location | None
) -> str:
    what = calls_phrase(top)
    if not top.more_calls and first.detail and not (diagnosis and top.new_dtypes):
        what += f" ({first.detail})"
    elif not top.more_calls and first.base_seconds:
        what += f" takes {_how_much_longer(first.head_seconds / first.base_seconds)}"
    is_its_own = place == first.location
    where = f"{', from' if is_its_own else '; see'} {place_phrase(place)}" if place else ""
    sentence = f"{what}, {first.share:.0%} of the added time{where}."
    return f"{_opening(diagnosis)}: {sentence}" if diagnosis else sentence[0].upper() + sentence[1:]


def _untimed(names: Sequence[str]) -> str:
    if not names:
        return ""
    return (
        f" It cannot tell the time of {name_some(map(quoted, names))}: "
        "the wait for the GPU varies by more."
    )


def _how_much_longer(ratio: float) -> str:
    return f"{ratio:.1f}x as long" if ratio >= 1.1 else f"{(ratio - 1) * 100:.2g}% longer"


def _opening(diagnosis: UsualCause) -> str:
    return OPENINGS[diagnosis.name] + (f" ({diagnosis.marks})" if diagnosis.marks else "")


def _unexplained(clues: Clues, diagnosis: UsualCause | None) -> tuple[str, Location | None]:
    """Say that no cause was found, and give what did change as a plain fact."""
    more = max(clues.operations, key=lambda one: one.more_calls, default=None)
    if diagnosis:
        seen, place = _opening(diagnosis), diagnosis.location
        seen = seen[0].lower() + seen[1:]
    elif more and more.more_calls > 0:
        seen, place = calls_phrase(more), more.location
    else:
        old, new = (statistics.median(side.seconds) for side in (clues.base, clues.head))
        return f"{_UNEXPLAINED}{'' if new > old else ', which did not show in it'}.", None
    where = f", at {place_phrase(place)}" if place else ""
    return f"{_UNEXPLAINED}. It does show: {seen}{where}.", place
