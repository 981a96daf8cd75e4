"""`--suite layers --size small`."""

from ci_bench.suites.layers.benchmarks import declare

declare({"N": [4], "C": [8], "H": [48], "W": [48], "spread": [8]})
