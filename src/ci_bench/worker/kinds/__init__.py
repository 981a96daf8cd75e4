"""The kinds of suite that a project can have."""
