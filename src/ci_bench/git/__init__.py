"""What ci-bench asks of git."""
