"""What every paired verdict asks of base's measurement and head's together."""

from ci_bench.model.run import Measurement, ProcessSamples


def matched_processes(
    base: Measurement, head: Measurement
) -> list[tuple[ProcessSamples, ProcessSamples]]:
    """Base's and head's of each pair."""
    on_base = {one.pair: one for one in base.processes if one.pair is not None}
    return [(on_base[one.pair], one) for one in head.processes if one.pair in on_base]


def other_work(base: Measurement, head: Measurement) -> str | None:
    """Why they differ in a size or a count, so that their ratio says nothing of the code."""
    if base.other_values:
        return "its id stands for other values on base, so give parametrize ids"
    if base.own_version and base.case.numbers_hash != head.case.numbers_hash:
        return "base ran its own benchmark, whose numbers are not head's"
    return None
