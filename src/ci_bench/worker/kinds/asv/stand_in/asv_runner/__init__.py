"""Stands in for asv_runner where that is not installed, as far as benchmark files import it."""
