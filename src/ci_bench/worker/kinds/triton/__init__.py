"""Files with a `perf_report` of Triton, whose callables ci-bench times itself."""
