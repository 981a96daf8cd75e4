"""`--suite ops --size full`."""

from ci_bench.suites.ops.benchmarks import declare

declare(lambda length: length)
