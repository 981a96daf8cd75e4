"""`--suite layers --size full`."""

from ci_bench.suites.layers.benchmarks import declare

declare({"N": [16], "C": [32], "H": [256], "W": [256], "spread": [32]})
