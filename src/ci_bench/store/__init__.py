"""Stored runs, and the baselines that come from them."""
