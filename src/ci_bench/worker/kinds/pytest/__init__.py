"""Running tests written for pytest-benchmark. Imported only where there are some."""
