"""Whether a check names the true cause of a slowdown, and stays quiet about a refactor."""
