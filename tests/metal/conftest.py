import os
import platform

import pytest
import torch


@pytest.fixture
def prints(tmp_path, monkeypatch):
    """Make this a Mac, and set what one of its commands prints."""
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def set_output(command, text):
        (tmp_path / command).write_text(f"#!/bin/sh\ncat <<'END'\n{text}\nEND\n")
        (tmp_path / command).chmod(0o755)

    for command in ("ioreg", "notifyutil", "pmset", "vm_stat"):
        set_output(command, "")
    return set_output


@pytest.fixture
def mps_calls(monkeypatch):
    """Give torch an MPS that only notes the calls that it gets."""
    calls = []
    monkeypatch.setattr(torch.backends.mps, "is_built", lambda: True)
    for name in ("synchronize", "empty_cache", "manual_seed"):
        monkeypatch.setattr(torch.mps, name, lambda *_, name=name: calls.append(name))
    return calls
