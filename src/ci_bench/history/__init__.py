"""Stores of past runs, and the baselines that come from them."""
