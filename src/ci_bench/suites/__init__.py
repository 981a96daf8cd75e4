"""The built-in suites. A change to the work of a case needs a new version in `built_in.py`."""
