"""Finding the lasting steps and drifts of a series of numbers."""
