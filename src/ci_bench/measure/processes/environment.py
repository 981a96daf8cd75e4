"""The environment that user code runs in."""

import os
import re
from pathlib import Path

from ci_bench.errors import UsageError

_WITHHELD = re.compile(
    r"(.*_)?TOKEN|ACTIONS_.*|INPUT_.*|GIT_CONFIG_.*|GIT_(DIR|INDEX_FILE|WORK_TREE)"
    r"|GITHUB_(ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)"
)
_NEEDED_BY_BENCHMARKS = {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}


def without_tokens() -> dict[str, str]:
    token = os.environ.get("GITHUB_TOKEN") or None
    return {
        name: value
        for name, value in os.environ.items()
        if (name in _NEEDED_BY_BENCHMARKS or not _WITHHELD.fullmatch(name)) and value != token
    }


def worker_environment() -> dict[str, str]:
    environment = without_tokens()
    # Spinning threads of the idle worker would slow the timed one.
    environment.setdefault("OMP_WAIT_POLICY", "passive")
    # Or an op that MPS lacks would run on the CPU unnoticed.
    environment["PYTORCH_ENABLE_MPS_FALLBACK"] = "0"
    environment["PYTHONUNBUFFERED"] = "1"  # A crash keeps the last words.
    environment.pop("PYTHONSAFEPATH", None)  # Workers find ci_bench in their starting folder.
    if entries := environment.get("PYTHONPATH"):
        # Workers start in another folder.
        absolute = (str(Path(entry).absolute()) for entry in entries.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    return environment


def only_device(device_id: int) -> dict[str, str]:
    """For code that chooses its own device: it sees that GPU alone, as `cuda:0`."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return {"CUDA_VISIBLE_DEVICES": str(device_id)}
    if listed.strip() in ("", "-1"):
        return {}
    visible = listed.split(",")
    if device_id >= len(visible):
        raise UsageError(f"there is no device {device_id} in CUDA_VISIBLE_DEVICES={listed}")
    return {"CUDA_VISIBLE_DEVICES": visible[device_id].strip()}
