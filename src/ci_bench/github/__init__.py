"""Publishing reports on GitHub, and the GitHub Action.

`publisher` is the place to start for `ci-bench publish`, and `action` for the Action.
"""
