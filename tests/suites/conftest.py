import mlx.core as mx
import pytest
import torch


@pytest.fixture(autouse=True)
def on_one_core():
    """On a busy machine, torch's threads spend far longer waiting for each other than working."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with mx.stream(mx.cpu):
        yield
    torch.set_num_threads(threads)
