"""`init`: look at a repository, and write what ci-bench needs there."""
