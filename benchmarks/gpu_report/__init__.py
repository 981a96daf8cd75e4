"""Tries ci-bench on a real GPU in under eight minutes, and sets its findings beside targets."""
