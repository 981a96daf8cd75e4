"""Only the folders of frameworks and devices name one of them to decide something."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ci_bench
from ci_bench.worker.own_devices import _precedence

SOURCE = Path(ci_bench.__file__).parent
MAY_NAME_THEM = (
    *("worker/backends.py", "worker/frameworks/", "worker/devices/", "measure/devices/"),
    "worker/kinds/triton/absent_gpu.py",  # It stands in for the GPU that such files ask about.
    "suites/",  # They are benchmarks.
    "api.py",  # The type of `framework=` lists the names, for users' type checkers.
    "config/settings.py",  # The default machines are settings, written as a user would write them.
    "formats/mlx_benchmark.py",  # They are the columns of that tool.
    *("measure/toolchain.py", "measure/compiled_sources.py"),  # They are compilers and languages.
)

_NAMED = re.compile(
    r"(?<![a-z])((py)?torch|mlx(?![_-]benchmark)|cuda|metal|mps|nvidia|nvml|aten)(?![a-z])"
    r"|^torch(inductor)?_",
    re.IGNORECASE,
)
_READS_TEXT = {"compile", "search", "match", "fullmatch", "findall", "startswith", "endswith"}


def names_in(source):
    """Return the identifiers and strings that name a framework or a device, leaving out prose."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    # A text with spaces is prose, unless something is compared or matched with it.
    deciding = {inner for node in nodes if _reads_text(node) for inner in ast.walk(node)}
    texts = []
    for node in nodes:
        if not isinstance(node, ast.Constant):
            names = (getattr(node, field, None) for field in ("id", "attr", "name", "module"))
            texts += [re.sub("(?<=[a-z])(?=[A-Z])", "_", one) for one in names if type(one) is str]
        elif type(node.value) is str and node not in docstrings:
            texts += [node.value] if node in deciding or " " not in node.value else []
    return sorted({text for text in texts if _NAMED.search(text)})


def _reads_text(node):
    if isinstance(node, ast.Call):
        return getattr(node.func, "attr", None) in _READS_TEXT
    return isinstance(node, ast.Compare)


def test_nothing_else_names_a_framework_or_a_device():
    files = {file.relative_to(SOURCE).as_posix(): file for file in SOURCE.rglob("*.py")}
    found = {
        name: names_in(file.read_text(encoding="utf-8"))
        for name, file in files.items()
        if not name.startswith(MAY_NAME_THEM)
    }
    assert {name: texts for name, texts in found.items() if texts} == {}


@pytest.mark.parametrize(
    ("source", "is_found"),
    [
        ("import torch", True),
        ("from mlx.core import eval", True),
        ("backend == 'mlx_gpu'", True),
        ("library.cuda.is_initialized()", True),
        ("class TorchThing: ...", True),
        ("env['TORCHINDUCTOR_CACHE_DIR']", True),
        ("'CUDA out of memory' in text", True),
        ("re.search('not compiled with CUDA', text)", True),
        ("'''torch'''", False),
        ("print('install torch')", False),
        ("json.dumps(concatenated)", False),
    ],
)
def test_the_scan_tells_decisions_from_prose(source, is_found):
    assert bool(names_in(source)) == is_found


def test_plain_python_runs_without_loading_any_library():
    program = """if True:
        import sys
        from ci_bench.worker import backends, own_devices, process_state

        backend = own_devices.OwnDevices(backends.open_backend(*backends.backend_for_locating(), 0))
        use = own_devices.DeviceUse()
        with backend.case_scope():
            use.begin()
            backend.evaluate(use.observe(list, ()))
            backend.synchronise()
        assert (use.backend, use.framework) == ("cpu", "python")
        assert process_state.can_fork() and process_state.framework_settings() is None
        assert not {"torch", "mlx"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("used", "chosen"),
    [({"mps", "mlx_gpu"}, "mps"), ({"cuda", "mlx_gpu"}, "cuda"), ({"cpu", "mlx_cpu"}, "mlx_cpu")],
)
def test_a_call_that_uses_two_backends_gets_the_one_that_must_be_waited_for(used, chosen):
    assert max(used, key=_precedence) == chosen
