"""Benchmarks that are declared with `@benchmark`."""
