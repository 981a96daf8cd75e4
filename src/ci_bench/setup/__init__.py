"""Getting a project and its runners ready: `init` and `doctor`."""
