"""Choosing among MLX's GPUs, with the calls that reach a device replaced."""

from types import SimpleNamespace

import mlx.core as mx
import pytest

from ci_bench.errors import UsageError
from ci_bench.worker.backends import open_backend
from ci_bench.worker.frameworks.mlx_streams import STREAMS


@pytest.fixture
def gpus(monkeypatch):
    """Two NVIDIA GPUs. As in MLX, a default stream that was not set runs on the first."""
    devices = [mx.Device(mx.gpu, index) for index in range(2)]
    state = SimpleNamespace(default=None, streams={}, waited_for=[])

    def describe(device):
        index = devices.index(device)
        return {"device_name": f"Model {index}", "uuid": f"GPU-{index}", "free_memory": index}

    replaced = {
        "is_available": lambda device: True,
        "device_count": lambda kind: len(devices),
        "device_info": describe,
        "set_default_device": lambda device: setattr(state, "default", devices.index(device)),
        "new_stream": devices.index,
        "set_default_stream": lambda stream: state.streams.update({stream: stream}),
        "default_stream": lambda device: state.streams.get(devices.index(device), 0),
        "synchronize": state.waited_for.append,
    }
    for name, function in replaced.items():
        monkeypatch.setattr(mx, name, function)
    monkeypatch.setattr(mx.metal, "is_available", lambda: False)
    monkeypatch.setattr(STREAMS, "_streams", [])  # Or later tests would wait for these streams.
    return state


def before_device_discovery(monkeypatch):
    for name in ("device_count", "device_info"):
        monkeypatch.delattr(mx, name)


@pytest.mark.parametrize("index", [0, 1])
def test_the_device_id_reaches_the_work_the_wait_and_the_fingerprint(gpus, index):
    backend = open_backend("mlx_gpu", "mlx", index)
    backend.synchronise()
    assert (gpus.default, gpus.waited_for, backend.memory().free) == (index, [index], index)
    assert (backend.fingerprint()["device"], backend.notes) == (f"Model {index}", [])
    assert "driver" in backend.fingerprint()
    assert backend.identity() == f"GPU-{index}"


def test_a_device_id_out_of_range_lists_the_devices(gpus):
    with pytest.raises(UsageError, match=r"no MLX GPU 2; .* 0 \(Model 0\), 1 \(Model 1\)"):
        open_backend("mlx_gpu", "mlx", 2)


def test_metal_has_one_device_whatever_the_id(gpus, monkeypatch):
    monkeypatch.setattr(mx.metal, "is_available", lambda: True)
    backend = open_backend("mlx_gpu", "mlx", 7)
    assert (gpus.default, backend.identity()) == (0, "metal")
    assert backend.notes == ["Metal has one device, so device id 7 was ignored."]


def test_an_older_mlx_works_on_metal(gpus, monkeypatch):
    before_device_discovery(monkeypatch)
    monkeypatch.setattr(mx.metal, "is_available", lambda: True)
    monkeypatch.setattr(mx.metal, "device_info", lambda: {"device_name": "Apple M2"})
    assert open_backend("mlx_gpu", "mlx", 0).fingerprint()["device"] == "Apple M2"


def test_an_older_mlx_is_refused_on_cuda(gpus, monkeypatch):
    before_device_discovery(monkeypatch)
    with pytest.raises(RuntimeError, match=r"before version 0\.30\.4"):
        open_backend("mlx_gpu", "mlx", 0)
