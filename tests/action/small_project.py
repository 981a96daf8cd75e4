"""A project whose slowdown is so large, and threshold so wide, that no busy machine blurs it."""

import zipfile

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


def wheel_of(module, folder, requires=None):
    path, record = folder / f"{module}-1-py3-none-any.whl", f"{module}-1.dist-info"
    about = f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{module}.py", "")
        wheel.writestr(
            f"{record}/METADATA", about + f"Requires-Dist: {requires}\n" * bool(requires)
        )
        wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{record}/RECORD", "")
    return path
