"""MLX as a framework. The calls that drive one device are in `mlx_devices`."""

import contextlib
import importlib
import io
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FunctionType, GeneratorType, ModuleType
from typing import Any, cast

from ci_bench.api import Call
from ci_bench.worker.devices.device import unavailable
from ci_bench.worker.frameworks.after_import import after_import
from ci_bench.worker.frameworks.framework import ArrayFramework
from ci_bench.worker.frameworks.mlx_settings import SETTINGS
from ci_bench.worker.frameworks.mlx_streams import STREAMS
from ci_bench.worker.frameworks.recorder import WAIT, Recorder, Vocabulary

LAST_WORDS = "MLX could not allocate"
_CONSTANTS = (int, float, str, type(None))
_SEQUENCES = (list, tuple, deque, set)
_READ_IN_A_TRACE = (*_SEQUENCES, GeneratorType, map)
"""Elsewhere the timer drains iterators, and knows which ones it must leave alone."""
_OPAQUE = (*_CONSTANTS, bytes, type, ModuleType, FunctionType)


class Mlx(ArrayFramework):
    name, title, module = "mlx", "MLX", "mlx.core"
    extra = "[cpu]"  # Linux needs it, and a Mac ignores it.
    oldest_version = "0.29"
    is_lazy = compiles_whole_calls = True
    version_fields = ("mlx",)
    dtype_class = "Dtype"
    variable_prefixes = ("MLX_",)
    futures = ()
    settings_at_import: dict[str, int] = {}

    out_of_memory_patterns = (
        r"Attempting to allocate \d+ bytes",
        r"Resource limit \(\d+\) exceeded",
    )
    unsupported_patterns = (
        r"^\[[\w:]+\] .*(not (yet )?support|not yet implemented|only supports)",
        r"has no (CPU|CUDA|GPU) implementation",
    )
    last_words = (LAST_WORDS,)
    remedies = {
        r"No module named 'mlx|libmlx": (
            "install mlx (on Linux, mlx[cpu] or mlx[cuda]), "
            "or name an interpreter that has it with --python"
        ),
    }

    vocabulary = Vocabulary(
        fused=(r"mx\.fast\.\w+", "ScaledDotProductAttention|RMSNorm|LayerNorm|RoPE|Compiled"),
        copies=("Contiguous", "Copy", "Concatenate", "AsType"),
        casts=("AsType",),
        waits=(WAIT,),
    )

    def probe(self, device: Any, compiled: bool) -> None:
        mx = self.library

        def square_and_add(x: Any) -> Any:
            return x * x + 1

        result = (mx.compile(square_and_add) if compiled else square_and_add)(mx.full((8,), 2.0))
        graph = io.StringIO()
        mx.export_to_dot(graph, result)
        if compiled and "Compiled" not in graph.getvalue():
            raise unavailable(
                "mx.compile does nothing here: on the CPU it needs g++, "
                "and MLX_DISABLE_COMPILE must not be set",
                "install g++, and unset MLX_DISABLE_COMPILE",
            )
        if (answer := result.sum().item()) != 40:
            raise RuntimeError(f"a test op on {device} gave {answer} instead of 40")

    def fingerprint(self) -> dict[str, str]:
        return {"mlx": self.library.__version__}

    def seed(self, seed: int) -> None:
        self.library.random.seed(seed)

    def restoring_settings(self) -> contextlib.AbstractContextManager[None]:
        return SETTINGS.restoring()

    def settings(self) -> object:
        return SETTINGS.changed()

    def evaluate(self, *values: Any) -> None:
        mx = self.library
        # A lone array is the usual result, and the search would add 2 µs to each call.
        lone = len(values) == 2 and type(values[0]) is mx.array and values[1] is None
        mx.eval(values[0] if lone else arrays_in(values))

    def compile(self, call: Call) -> Callable[[], Any]:
        mx = self.library
        # mx.compile takes and returns only trees of arrays, and would turn a module into a dict.
        given: dict[Any, Any] = {**dict(enumerate(call.args)), **call.kwargs}
        inputs = {key: value for key, value in given.items() if self._is_plain_tree(value)}

        def traced(*values: Any) -> Any:
            arguments = given | dict(zip(inputs, values, strict=True))
            positional = [arguments.pop(index) for index in range(len(call.args))]
            result = call.function(*positional, **arguments)
            return result if self._is_plain_tree(result) else arrays_in(result, _READ_IN_A_TRACE)

        state = [mx.random.state, _containers(call.state)]
        compiled = mx.compile(traced, inputs=state, outputs=state)
        return lambda: compiled(*inputs.values())

    def recorder(self, device: Any) -> Recorder:
        # That module imports MLX, and few workers need it.
        module = importlib.import_module(f"{__package__}.mlx_recorder")
        return cast(Recorder, module.MlxRecorder(on_gpu=device.type == self.library.gpu))

    def empty_cache_variables(self, folder: Path, *, is_timed: bool) -> dict[str, str]:
        variables = {f"MLX_{code}_CACHE_DIR": str(folder / code) for code in ("CPU", "PTX")}
        # An older MLX keeps its CPU kernels in the temporary folder, whatever else is set.
        return variables | {"TMPDIR": str(folder)} if is_timed else variables

    def prepare_worker(self) -> None:
        after_import(self.module, watch)

    @property
    def array_type(self) -> type:
        return cast(type, self.library.array)

    def reading(self) -> Any:
        return self.library.stream(self.library.cpu)  # The GPU cannot even slice float64.

    def to_bytes(self, array: Any, dtype: str) -> bytes:
        mx = self.library
        return memoryview(array.astype(getattr(mx, dtype), stream=mx.cpu)).tobytes()

    def place_of(self, device: Any) -> str | None:
        return self.name if isinstance(device, self.library.Device) else None

    def buffer_of(self, array: Any) -> tuple[int, int, str] | None:
        return id(array), array.nbytes, self.name

    def matrix_product(self, device: Any, rows: int, size: int) -> Call:
        mx = self.library
        inputs = tuple(mx.random.uniform(shape=(count, size)) for count in (rows, size))
        return Call(lambda a, b: mx.matmul(a, b), args=inputs)

    def backend_of(self, array: Any) -> str:
        return self._default_backend()  # An array does not tell where it was computed.

    @contextlib.contextmanager
    def watching(self, backends: set[str]) -> Iterator[None]:
        # The peak shows even a call that evaluates its arrays and returns none.
        if self.is_loaded:
            self.library.reset_peak_memory()
        yield
        if self.is_loaded and self.library.get_peak_memory():
            backends.add(self._default_backend())

    def synchronise_others(self, device: Any) -> None:
        if STREAMS.have_work:
            STREAMS.wait()

    def lazy_arrays_in(self, value: Any) -> list[Any]:
        return arrays_in(value) if self.is_loaded else []

    def _default_backend(self) -> str:
        mx = self.library
        return "mlx_gpu" if mx.default_device().type == mx.gpu else "mlx_cpu"

    def _is_plain_tree(self, value: Any) -> bool:
        """Tell whether `mx.compile` passes the value through unchanged."""
        if type(value) in (list, tuple):
            return all(map(self._is_plain_tree, value))
        if type(value) is dict:
            return all(map(self._is_plain_tree, value.values()))
        return isinstance(value, (self.array_type, *_CONSTANTS))


def watch(mx: ModuleType) -> None:
    """Wrap the functions whose effects MLX does not tell of later. A second call does nothing."""
    STREAMS.watch(mx)
    SETTINGS.watch(mx)


def arrays_in(value: Any, sequences: tuple[type[Any], ...] = _SEQUENCES) -> list[Any]:
    """Find the arrays in containers and attributes, most of which `mx.eval` skips."""
    array_type = sys.modules["mlx.core"].array
    arrays = []
    seen: dict[int, object] = {}  # It holds each object, so that its id is not used again.
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, array_type):
            arrays.append(item)
        elif not isinstance(item, _OPAQUE) and id(item) not in seen:
            seen[id(item)] = item
            if isinstance(item, sequences):
                waiting.extend(item)
            elif isinstance(item, dict | Mapping):
                waiting.extend(item.values())
            else:
                waiting.extend(getattr(item, "__dict__", {}).values())
                for ancestor in type(item).__mro__:
                    slots = getattr(ancestor, "__slots__", ())
                    waiting.extend(getattr(item, slot, None) for slot in slots)
    return arrays


def _containers(state: Any) -> Any:
    """Return what `mx.compile` can update in place. For an optimizer, that is its `state`."""
    if isinstance(state, list | tuple) and any(hasattr(part, "state") for part in state):
        return [getattr(part, "state", part) for part in state]
    return getattr(state, "state", state)
