"""Statistics, the stopping rule and verdicts. Nothing here does I/O."""
