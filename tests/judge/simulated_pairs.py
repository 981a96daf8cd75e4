"""Made-up measurements."""

from ci_bench.model.run import Case, Measurement, ProcessSamples

CASE = Case(id="bench_a.py::a", file="bench_a.py", benchmark="a")


def measurement(processes, **fields):
    """`processes` holds each worker's seconds."""
    samples = [ProcessSamples(calls=1, seconds=one, pair=i) for i, one in enumerate(processes)]
    return Measurement(**{"case": CASE, "backend": "cpu", "processes": samples} | fields)
