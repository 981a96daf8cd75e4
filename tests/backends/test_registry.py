"""What the rest of ci-bench may ask about frameworks and devices."""

from pathlib import Path
from typing import get_args

import mlx.core as mx
import numpy as np
import pytest
import torch

from ci_bench import api
from ci_bench.worker import backends, process_state
from ci_bench.worker.devices.device import known_remedy
from ci_bench.worker.failures import describe_failure, out_of_memory_line
from ci_bench.worker.frameworks import registry


def test_users_can_name_every_framework():
    assert get_args(api.Framework) == tuple(registry.FRAMEWORKS)


def test_a_missing_module_is_a_framework_only_if_it_is_the_library_itself():
    modules = "torch", "mlx", "mlx.core", "torch.nothing", "python", "builtins", None
    found = [registry.framework_of_module(module) for module in modules]
    assert found == ["torch", "mlx", "mlx", None, None, None, None]


def test_the_compiler_is_preloaded_only_where_no_gpu_is_used():
    imported = {"torch", "torch._dynamo", "mlx.core"}
    assert registry.worth_preloading(imported, on_cpu=True) == ["torch", "torch._dynamo"]
    assert registry.worth_preloading(imported, on_cpu=False) == ["torch"]
    assert registry.worth_preloading({"mlx.core"}, on_cpu=True) == []


def test_a_dtype_leads_to_its_library():
    values = torch.float16, mx.float16, np.dtype("float16"), "float16"
    assert [registry.library_of_dtype(value) for value in values] == [torch, mx, None, None]


def test_questions_about_the_table():
    assert backends.share_a_backend("torch", "python") and backends.share_a_backend("mlx", "mlx")
    assert not backends.share_a_backend("torch", "mlx")
    assert backends.backend_for_locating() == ("cpu", "torch")
    assert backends.backends_checking_device_id({"torch", "mlx.core"}) == [("cuda", "torch")]
    assert backends.backends_checking_device_id({"mlx.core"}) == []
    assert backends.CPU_BACKENDS == ("cpu", "mlx_cpu")


def test_the_user_may_choose_how_threads_wait_but_not_a_silent_fallback(monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    assert process_state.worker_variables()["OMP_WAIT_POLICY"] == "passive"
    monkeypatch.setenv("OMP_WAIT_POLICY", "active")
    monkeypatch.setenv("PYTORCH_ENABLE_MPS_FALLBACK", "1")
    expected = {"OMP_WAIT_POLICY": "active", "PYTORCH_ENABLE_MPS_FALLBACK": "0"}
    assert process_state.worker_variables() == expected


def test_each_side_has_its_own_caches():
    assert process_state.cache_variables(Path("/a"), None) == {"TORCHINDUCTOR_CACHE_DIR": "/a"}
    assert process_state.cache_variables(Path("/a"), Path("/b"))["TORCH_EXTENSIONS_DIR"] == "/b"


def test_a_process_that_has_initialised_cuda_cannot_fork(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    assert not process_state.can_fork()


def test_our_own_refusal_carries_its_remedy(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_built", lambda: False)
    with pytest.raises(RuntimeError) as refusal:
        backends.open_backend("mps", "torch", 0)
    message = describe_failure(refusal.value, Path("/project"))["message"]
    assert message == "RuntimeError: this torch was built without MPS"
    assert "arm64" in known_remedy(refusal.value)
    assert known_remedy(RuntimeError()) is None


def test_the_last_words_of_a_crash_are_a_line_of_their_own():
    words = "MLX could not allocate 9.0 GiB"
    assert out_of_memory_line(f"output\n{words}\nFatal Python error") == words
    assert out_of_memory_line(f"print('{words}')") is None
