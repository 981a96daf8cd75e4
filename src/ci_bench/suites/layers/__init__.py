"""Layers over images of unequal size, batched in three ways."""
