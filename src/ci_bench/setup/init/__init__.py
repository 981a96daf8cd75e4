"""Inspects a repository, and writes the files that ci-bench needs there."""
