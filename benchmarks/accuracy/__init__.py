"""Scores ci-bench and its peers on generated pull requests whose slowdowns are known.

A case calls one op k times. Head calls it a few times more, so a slowdown is real work, lands on
every call, and has the same size on any machine. `calibration` measures that size as a check.
"""
