"""Whether a hidden slowdown can get the green tick, and whether a harmless change can fail."""
