"""Parses, calls one flow, prints. Flows are imported late, so that --help is quick."""
