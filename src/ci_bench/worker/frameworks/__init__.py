"""The frameworks that benchmarks are written in."""
