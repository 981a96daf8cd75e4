"""The devices that benchmarks run on."""
