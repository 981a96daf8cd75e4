"""The numbers of the benchmarks that ci-bench does not time: timeraw, peakmem, mem and track."""

import copy
import gc
import json
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Mapping
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from ci_bench import api
from ci_bench.worker.failures import MAX_MESSAGE, shorten
from ci_bench.worker.kinds.asv.set_up import SetUp
from ci_bench.worker.kinds.protocol import CaseFailed
from ci_bench.worker.protocol import Message

# The program imports no more than asv's own does, since imports are what it mostly times.
_TIME_RAW = """
import os, sys, timeit
statement, setup = sys.stdin.buffer.read().decode().split("\\0")
seconds = timeit.timeit(statement, setup, number=int(sys.argv[1])) / int(sys.argv[1])
with open(sys.argv[2], "w") as reply:
    reply.write(repr(seconds))
"""
_PEAK_MEMORY = """
import json, sys
order = json.load(sys.stdin)
sys.path[:] = order.pop("path")
from ci_bench.worker.kinds.asv.peak_memory import main
main(sys.argv[1], **order)
"""
_SHARED = (type, ModuleType, FunctionType, BuiltinFunctionType)


def raw_seconds(ready: SetUp) -> float:
    """Time the code that a `timeraw_` benchmark returns, in a new interpreter."""
    returned = ready.call()
    parts = returned if isinstance(returned, tuple) else (returned, "")
    if len(parts) != 2 or not all(isinstance(part, str) for part in parts):
        raise TypeError("a timeraw benchmark must return its code as text, or (code, setup)")
    number = max(int(ready.instance.get("number", 1)), 1)
    variables = {str(name): str(value) for name, value in ready.instance.get("env", {}).items()}
    code = "\0".join(map(textwrap.dedent, parts))
    return float(_in_new_process([_TIME_RAW, str(number)], code, variables))


def peak_bytes(order: Message) -> float:
    """Have a new interpreter run a `peakmem_` case, since asv counts all that its process holds."""
    folders = [*sys.path, str(Path(api.__file__).parents[1])]
    reply = _in_new_process([_PEAK_MEMORY], json.dumps(order | {"path": folders}), {})
    if "skipped" in reply:
        raise api.Skipped(reply["skipped"])
    if "failure" in reply:
        raise CaseFailed(reply["failure"])
    return float(reply["bytes"])


def _in_new_process(arguments: list[str], text: str, variables: Mapping[str, str]) -> Any:
    """Run a program, which writes JSON to the file that its last argument names."""
    with tempfile.NamedTemporaryFile() as reply:
        done = subprocess.run(
            [sys.executable, "-c", *arguments, reply.name],
            input=text.encode(),
            stderr=subprocess.PIPE,
            env={**os.environ, **variables},
        )
        if not done.returncode and (written := reply.read()):
            return json.loads(written)
    output = done.stderr.decode(errors="replace").strip()
    kind, message = "crash", f"its process exited with status {done.returncode}"
    if done.returncode < 0:
        message = f"its process was killed by {signal.Signals(-done.returncode).name}"
    elif "Traceback (most recent call last):" in output:
        lines = output.rpartition("Traceback (most recent call last):\n")[2].splitlines()
        message = next((line for line in lines if not line.startswith(" ")), message)
        kind = "oom" if "MemoryError" in message.partition(":")[0] else "exception"
    failure = {"kind": kind, "message": message[:MAX_MESSAGE], "details": shorten(output)}
    raise CaseFailed(failure | {"killed": done.returncode == -signal.SIGKILL})


def object_bytes(ready: SetUp) -> float:
    """Size what a `mem_` benchmark returns. Like asv, count what a shallow copy of it adds."""
    made = ready.call()
    seen: dict[int, object] = {}
    _bytes_not_seen(made, seen)
    return _bytes_not_seen(copy.copy(made), seen)


def _bytes_not_seen(value: object, seen: dict[int, object]) -> int:
    total, unseen = 0, [value]
    while unseen:
        if id(item := unseen.pop()) not in seen and not isinstance(item, _SHARED):
            seen[id(item)] = item
            total += -(-sys.getsizeof(item) // 8) * 8
            unseen += [getattr(item, "__dict__", None), *gc.get_referents(item)]
    return total


def tracked_value(ready: SetUp) -> float:
    returned = ready.call()
    if isinstance(returned, dict) and "samples" in returned:
        returned = statistics.median(returned["samples"])
    if not hasattr(returned, "__float__"):
        raise TypeError(f"a track benchmark must return a number, not {type(returned).__name__}")
    if math.isnan(value := float(returned)):
        raise api.Skipped("it returns NaN")
    return value
