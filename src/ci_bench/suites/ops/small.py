"""`--suite ops --size small`."""

from ci_bench.suites.ops.benchmarks import declare


def shrink(length: int) -> int:
    """Return about twice the square root, as a multiple of 4. Equal lengths stay equal."""
    return length if length <= 4 else 4 * round(float(length**0.5) / 2)


declare(shrink)
