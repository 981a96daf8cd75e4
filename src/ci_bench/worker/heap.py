"""Giving each worker a memory layout of its own.

Where buffers lie changes a time by a few percent for the life of a process. Left alone, the same
code gets the same layout every time, and the difference between two layouts reads as a slowdown.
"""

import random


def shift_heap() -> list[bytearray]:
    """Padding that moves later allocations, small and large, for as long as it is held."""
    chance = random.Random()
    small = [bytearray(chance.randrange(512)) for _ in range(chance.randrange(256))]
    large = [bytearray(chance.randrange(512, 1 << 16)) for _ in range(chance.randrange(1, 8))]
    return small + large
