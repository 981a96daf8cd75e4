"""The commands that measure or judge: `check`, `run`, `compare` and `record`."""
