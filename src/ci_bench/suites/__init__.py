"""The built-in benchmarks. `SUITE/SIZE.py` is the benchmark file of each."""

# A stored run of a suite is a baseline only for the same version. Give a suite a new version, such
# as "2", whenever an existing case starts to do other work. The first versions look like hashes
# because release 0.1.0 stored hashes of the suites' files, and those runs must stay baselines.
VERSIONS = {"ops": "90fb25c9aabb8295", "layers": "ec88d3c9d6be98a6"}
