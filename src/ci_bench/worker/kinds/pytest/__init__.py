"""Running tests written for pytest-benchmark. Only `kind` and `search` work without pytest."""
