"""Listing a Triton file's cases on a machine that has no GPU to run them.

Most files ask the driver for its device, and try their kernel, before they define a report. Here
they are told of a GPU, and every statement that really needs one is passed over.
"""

import ast
import contextlib
import importlib
import re
import sys
import traceback
from collections.abc import Collection, Iterator
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from ci_bench.worker.kinds.native import module_name

REASON = "it needs a GPU, and this machine has none"
_CAPABILITY = (8, 0)
"""The oldest that Triton supports, so that the cases which are listed exist on every GPU."""
_DRIVER_FILES = ("triton/runtime/driver.py", "torch/cuda/__init__.py")
_NAMES_A_GPU = re.compile(r"cuda|gpu|nvidia", re.IGNORECASE)
_TOLERANT = ast.parse("try: pass\nexcept (Exception, SystemExit): pass").body[0]


def explains(error: BaseException) -> bool:
    """Tell whether there is no GPU, and the error comes of that."""
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, ModuleNotFoundError):
        is_about_it = error.name == "triton"
    elif isinstance(error, SystemExit) and not error.code:
        is_about_it = True  # The file has left before its reports, as after a test for a GPU.
    else:
        # A file's own test for a GPU ends in one of these, whose text or line names it.
        is_refusal = isinstance(error, AssertionError | RuntimeError | SystemExit)
        words = f"{error} {frames[-1].line if frames and type(error) is AssertionError else ''}"
        is_about_it = any(frame.filename.endswith(_DRIVER_FILES) for frame in frames) or bool(
            is_refusal and _NAMES_A_GPU.search(words)
        )
    return is_about_it and not _has_gpu()


def _has_gpu() -> bool:
    try:
        return bool(importlib.import_module("torch").cuda.is_available())
    except ImportError:
        return False


def run_what_can(root: Path, path: Path, main_tests: Collection[str]) -> None:
    """Run the file with its main block, and pass over each statement that fails."""
    tree = ast.parse(path.read_bytes())
    for statement in tree.body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) in main_tests:
            statement.test = ast.Constant(True)
    _tolerate_failures(tree)
    name = module_name(root, path)
    sys.modules[name] = module = ModuleType(name)
    module.__file__, module.__package__ = str(path), name.rpartition(".")[0]
    with _pretending():
        exec(
            compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True), vars(module)
        )


def _tolerate_failures(node: Any) -> None:
    """Put each statement in a `try`, also in the blocks and functions that lead to a report."""
    for block in ("body", "orelse"):
        statements = getattr(node, block, [])
        for index, statement in enumerate(statements):
            is_block = isinstance(statement, ast.If | ast.For | ast.With)
            if is_block or (isinstance(statement, ast.FunctionDef) and _runs_a_report(statement)):
                _tolerate_failures(statement)
            if getattr(statement, "module", None) != "__future__":
                guard = ast.Try([statement], _TOLERANT.handlers, [], [])  # type: ignore[attr-defined]
                statements[index] = ast.copy_location(guard, statement)


def _runs_a_report(function: ast.FunctionDef) -> bool:
    return any(re.search(r"\.run\(|perf_report", ast.unparse(one)) for one in function.body)


@contextlib.contextmanager
def _pretending() -> Iterator[None]:
    """Answer questions about the GPU. Making a tensor on it still fails, so nothing is computed."""
    torch, triton = importlib.import_module("torch"), importlib.import_module("triton")
    target = SimpleNamespace(backend="cuda", arch=10 * _CAPABILITY[0], warp_size=32)
    stand_in = SimpleNamespace(
        get_current_target=lambda: target,
        get_current_device=lambda: 0,
        get_active_torch_device=lambda: torch.device("cuda", 0),
        get_benchmarker=lambda: triton.testing.do_bench,
    )
    drivers, ask = triton.runtime.driver, torch.cuda.get_device_capability
    before = dict(vars(drivers))
    drivers.set_active(stand_in)
    torch.cuda.get_device_capability = lambda device=None: _CAPABILITY
    try:
        yield
    finally:
        torch.cuda.get_device_capability = ask
        vars(drivers).update(before)
