"""Gives the simulated GPU what tells that it is in use: contexts, and a count of allocations."""

import simulated_torch
import torch

initialised = set()
allocations = []


def init():
    initialised.add(0)


def launch(seconds, index=0, allocates=True):
    initialised.add(index)
    allocations.extend([index] * allocates)
    simulated_torch.launch(torch.device("cuda", index), seconds)


def synchronize(device=None):
    index = device.index if device else 0
    initialised.add(index)
    simulated_torch.synchronize(device)


torch.cuda.init, torch.cuda.synchronize = init, synchronize
torch.cuda.is_initialized = lambda: bool(initialised)
torch._C._cuda_hasPrimaryContext = initialised.__contains__
torch.cuda.memory_stats = lambda index: {"allocation.all.allocated": allocations.count(index)}
torch.cuda.memory_allocated = lambda device=None: len(allocations)
