"""What every paired verdict asks of base's measurement and head's together."""

from ci_bench.results.run import Measurement, ProcessSamples

OTHER_NUMBERS = "base ran its own benchmark, whose numbers are not head's"


def matched_processes(
    base: Measurement, head: Measurement
) -> list[tuple[ProcessSamples, ProcessSamples]]:
    """Base's and head's of each pair."""
    on_base = {one.pair: one for one in base.processes if one.pair is not None}
    return [(on_base[one.pair], one) for one in head.processes if one.pair in on_base]


def have_other_numbers(base: Measurement, head: Measurement) -> bool:
    """Such as a size or a count, so that their ratio says nothing of the code."""
    return base.own_version and base.case.numbers_hash != head.case.numbers_hash
