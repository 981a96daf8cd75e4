"""Reads other tools' results. Each format has a module, and `files` tells them apart."""
