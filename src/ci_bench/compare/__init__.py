"""The only place that decides a verdict."""
