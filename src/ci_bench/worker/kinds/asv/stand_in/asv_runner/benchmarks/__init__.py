"""The part of asv_runner that holds the decorators."""
