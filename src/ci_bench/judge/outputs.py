"""Whether head returns something else than base does."""

from collections.abc import Sequence

from ci_bench.model.comparison import Row
from ci_bench.model.measures import PAIRS_TO_CONFIRM
from ci_bench.model.record import Caveat, caveats_naming
from ci_bench.model.run import DifferenceKind, Failure, Measurement, OutputCheck, OutputDifference
from ci_bench.worker.outputs import MOST_BYTES, MOST_NESTING, MOST_PARTS

_GRAVEST_FIRST: tuple[DifferenceKind, ...] = ("shape", "non-finite", "values")
_ADVICE = (
    "Base and head made one call each, from the same seed.\n"
    "If this is intended, list the case in the setting ignore-output for this change."
)


def with_output_verdict(row: Row, base: Measurement, head: Measurement) -> Row:
    difference = _lasting_difference(base, head)
    if difference is None:
        return row
    if difference.kind == "values" and "match" not in (base.case.output, head.case.output):
        return row.model_copy(update={"output_change": difference})
    error = Failure(kind="wrong-result", message=difference.message, details=_ADVICE)
    return Row(case=row.case, backend=row.backend, verdict="error", method="paired", error=error)


def output_caveats(pairs: Sequence[tuple[Measurement, Measurement]]) -> list[Caveat]:
    """Name the outputs that could not be settled. Each pair is base and head."""

    def names(heads: Sequence[Measurement]) -> list[str]:
        return [f"{one.case.title} on {one.backend}" for one in heads]

    in_part = [head for _, head in pairs if not all(one.whole for one in _checks(head))]
    unsettled = [
        head
        for base, head in pairs
        if not _lasting_difference(base, head)
        and any(_seen(head, kind) and _is_steady(base, kind) for kind in _kinds(base, head)[:2])
    ]
    cut_short = [head for base, head in pairs if _values_differ_so_far(base, head)]
    limits = f"{MOST_BYTES >> 20} MiB, {MOST_PARTS:,} parts or {MOST_NESTING} levels"
    return [
        *caveats_naming(
            "unchecked", f"Outputs of over {limits} were compared in part: {{}}.", names(in_part)
        ),
        *caveats_naming(
            "flaky",
            "Another shape, or a new NaN or infinity, was seen in too few workers to count: {}.",
            names(unsettled),
        ),
        *caveats_naming(
            "unchecked",
            "The values differed from base's, but were compared in too few pairs to count: {}.",
            names(cut_short),
        ),
    ]


def _lasting_difference(base: Measurement, head: Measurement) -> OutputDifference | None:
    """Return the gravest difference that shows in every pair, while base agrees with itself."""
    for kind in _kinds(base, head):
        seen = _seen(head, kind)
        if len(seen) == len(_checks(head)) >= PAIRS_TO_CONFIRM and _is_steady(base, kind):
            return seen[0]
    return None


def _values_differ_so_far(base: Measurement, head: Measurement) -> bool:
    """Say whether the values differed in every pair, but the pairs ended too soon to count."""
    in_every_pair = 0 < len(_seen(head, "values")) == len(_checks(head)) < PAIRS_TO_CONFIRM
    return in_every_pair and "values" in _kinds(base, head) and _is_steady(base, "values")


def _kinds(base: Measurement, head: Measurement) -> Sequence[DifferenceKind]:
    """Return the differences that count. Another benchmark, or other parameters, explain most."""
    return ("non-finite",) if base.own_version or base.other_values else _GRAVEST_FIRST


def _is_steady(base: Measurement, kind: DifferenceKind) -> bool:
    graver = _GRAVEST_FIRST[: _GRAVEST_FIRST.index(kind) + 1]
    return not any(_seen(base, one) for one in graver)


def _seen(side: Measurement, kind: DifferenceKind) -> list[OutputDifference]:
    return [found for check in _checks(side) if (found := check.of_kind(kind))]


def _checks(side: Measurement) -> list[OutputCheck]:
    return [one.output for one in side.processes if one.output]
