"""The controller's end of launchers and workers."""
