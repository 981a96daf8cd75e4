"""The built-in benchmarks. `SUITE/SIZE.py` is the benchmark file of each."""
