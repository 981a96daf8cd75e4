"""`--suite ops --size small`."""

from ci_bench.suites.ops.benchmarks import declare


def shrink(length: int) -> int:
    """About twice the root, in fours. Lengths that must agree, as in a product, still do."""
    return length if length <= 4 else 4 * round(float(length**0.5) / 2)


declare(shrink)
