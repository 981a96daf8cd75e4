"""Benchmarks for torch and MLX, judged on every pull request."""

from ci_bench.api import Call, Metric, benchmark, lap, shared, skip

__all__ = ["Call", "Metric", "benchmark", "lap", "shared", "skip"]
__version__ = "0.1.0"
