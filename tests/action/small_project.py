"""A project whose slowdown is so large, and threshold so wide, that no busy machine blurs it."""

BENCHMARK = """\
from ci_bench import benchmark
from library import total

@benchmark(framework="python")
def summing(device):
    return total
"""


def library(passes):
    return {
        "library.py": f"def total():\n    return max(sum(range(20_000)) for _ in range({passes}))\n"
    }


FILES = {
    "benchmarks/bench_total.py": BENCHMARK,
    "ci-bench.toml": "threshold = 0.5\n",
    **library(passes=1),
}
