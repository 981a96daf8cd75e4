"""Writes the source of `workloads`, the library that a generated pull request changes."""

from collections.abc import Sequence

from benchmarks.accuracy.cases import STALL, STALL_PERIOD, UNCHANGED, Case
from benchmarks.accuracy.scenarios import Scenario

IMPORTS = {
    "torch": """
import torch
import torch.nn.functional as F
from torch import manual_seed as seed, randn
""",
    "mlx": """
import mlx.core as mx

mx.set_default_device(mx.cpu)
seed = mx.random.seed

def randn(*shape):
    array = mx.random.normal(shape)
    mx.eval(array)
    return array

def evaluated(array):
    mx.eval(array)
    return array
""",
}
ON_A_GPU = """
def randn(*shape):
    return torch.randn(*shape, device="{gpu}")

def waiting(function):
    def call(*inputs):
        result = function(*inputs)
        torch.{gpu}.synchronize()
        return result
    return call
"""
"""`waiting` is for a tool that would otherwise time only the launches."""

# Bounded by CPU time, so it is as much work on a busy machine as on an idle one.
LOAD_MODEL = """
def load_model():
    import time, zlib
    packed = zlib.compress(bytes(range(256)) * 4096)
    start = time.process_time()
    while time.process_time() - start < {seconds}:
        zlib.decompress(packed)
    return {{{weights}}}
"""


def library_source(scenario: Scenario, cases: Sequence[Case], *, head: bool) -> str:
    """Even where no case changes, head differs: in a docstring, a function and a local's name."""
    parts = ['"""The workloads, tidied."""' if head else '"""The workloads."""']
    parts += ["import itertools", IMPORTS[scenario.framework]]
    if scenario.gpu:
        parts.append(ON_A_GPU.format(gpu=scenario.gpu))
    if head:
        parts.append(f"def case_count():\n    return {len(cases)}\n")
    for case in cases:
        is_edited = head and (scenario.edits_all or case.change != UNCHANGED)
        parts += [_inputs_source(case), _function_source(case, scenario.framework, is_edited)]
    if scenario.model_load_seconds:
        weights = ", ".join(f'"{case.name}": {case.name}_inputs()' for case in cases)
        parts.append(LOAD_MODEL.format(seconds=scenario.model_load_seconds, weights=weights))
    return "\n".join(parts)


def _inputs_source(case: Case) -> str:
    return f"""
def {case.name}_inputs():
    n = {case.size}
    seed(n)
    return ({", ".join(case.op.inputs)},)
"""


def _function_source(case: Case, framework: str, head: bool) -> str:
    arguments = ", ".join("abc"[: len(case.op.inputs)])
    # MLX would drop the ops whose results are unused.
    call = f"evaluated({case.op.call})" if framework == "mlx" else case.op.call
    counter, count = "", str(case.repeats - 1)
    if head and case.change == STALL:
        counter = f"{case.name}_calls = itertools.count(1)\n"
        count += f" + (0 if next({case.name}_calls) % {STALL_PERIOD} else {case.extra_repeats})"
    elif head:
        count = str(case.repeats - 1 + case.extra_repeats)
    # Results are dropped at once: were they kept, an odd count would allocate unlike an even one.
    return f"""{counter}
def {case.name}({arguments}):
    for {"step" if head else "_"} in range({count}):
        {call}
    return {call}
"""
