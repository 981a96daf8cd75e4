"""x

That a device is initialised says little: an earlier test or a fixture may have done it, and a test
on the CPU often synchronises CUDA to be safe. So what the call itself does comes first.
"""

import contextlib
import itertools
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

from ci_bench.worker.devices.device import SEED, Backend


class OwnDevices:
    """The backend of the device that the code was seen to use, which also minds any other.

    Base may use one that head does not, and one test may use two.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._met_mlx = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    @property
    def is_lazy(self) -> bool:
        return self._backend.is_lazy or self._met_mlx

    @contextmanager
    def case_scope(self) -> Iterator[None]:
        self._met_mlx = False
        with self._backend.case_scope():
            seed_generators(SEED)
            yield

    def seed(self, seed: int) -> None:
        self._backend.seed(seed)
        seed_generators(seed)

    def synchronise(self) -> None:
        self._backend.synchronise()
        for index in cuda_devices_initialised():
            torch = sys.modules["torch"]
            if (device := torch.device("cuda", index)) != self._backend.device:
                torch.cuda.synchronize(device)

    def evaluate(self, *values: Any) -> None:
        if self._backend.is_lazy:
            self._backend.evaluate(*values)
        elif arrays := mlx_arrays_in(values):
            self._met_mlx = True
            sys.modules["mlx.core"].eval(arrays)


def seed_generators(seed: int) -> None:
    """Those of all that is imported. None of them is on a device."""
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
    if mx := sys.modules.get("mlx.core"):
        mx.random.seed(seed)


def cuda_devices_initialised() -> list[int]:
    """Waiting for any other would initialise it."""
    torch = sys.modules.get("torch")
    if not (torch and torch.cuda.is_initialized()):
        return []
    has_context = getattr(torch._C, "_cuda_hasPrimaryContext", None)
    if has_context is None:
        return [torch.cuda.current_device()]
    return [index for index in range(torch.cuda.device_count()) if has_context(index)]


def mlx_arrays_in(value: Any) -> list[Any]:
    if "mlx.core" not in sys.modules:
        return []
    from ci_bench.worker.frameworks.mlx import arrays_in

    return arrays_in(value)


_MOST_OBJECTS = 10_000
_GPUS = ("cuda", "mps")
_PLAIN = "cpu/python"


class DeviceUse:
    """One for each process."""

    target: str | None
    """Such as `cuda/torch`. None until a call has been observed."""
    unsure: bool
    """Only a process in which nothing else has run can tell."""

    def __init__(self) -> None:
        self._tests = 0

    def begin(self) -> None:
        """Before a test's set-up."""
        self.target, self.unsure = None, False
        self._tests += 1
        self._had_cuda = bool(cuda_devices_initialised())

    def observe(self, call: Callable[[], Any], inputs: object) -> Any:
        """Sets `target`. A call that fails on the CPU may have been on its way to a GPU."""
        used: set[str] = set()
        try:
            with _watching_torch(used), _watching_cuda(used), _watching_mlx(used):
                result = call()
        except BaseException:
            self.target = _target((used | _kinds_within(inputs)) & {*_GPUS, "mlx"})
            raise
        seen = _target(used | _kinds_within(result)) or _target(_kinds_within(inputs))
        self.target = seen or self._by_initialisation()
        return result

    def _by_initialisation(self) -> str:
        """For a call that shows nothing, as plain Python and the replay of a CUDA graph do."""
        if not cuda_devices_initialised():
            return _PLAIN
        if not self._had_cuda:
            return "cuda/torch"
        self.unsure = self._tests > 1
        return "cuda/torch" if sys.modules["torch"].cuda.memory_allocated() else _PLAIN


def _target(kinds: set[str]) -> str | None:
    if gpu := next((one for one in _GPUS if one in kinds), None):
        return f"{gpu}/torch"
    if "mlx" in kinds:
        mx = sys.modules["mlx.core"]  # Its arrays do not tell where they were computed.
        return "mlx_gpu/mlx" if mx.default_device().type == mx.gpu else "mlx_cpu/mlx"
    return "cpu/torch" if kinds else None


@contextlib.contextmanager
def _watching_torch(used: set[str]) -> Iterator[None]:
    torch: Any = sys.modules.get("torch")
    if torch is None:
        yield
        return

    class Watcher(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, types: object, args: Any = (), kwargs: Any = None
        ) -> Any:
            result = function(*args, **(kwargs or {}))
            if used.isdisjoint(_GPUS):
                values = (*args, *(kwargs or {}).values(), result)
                used.update(one.device.type for one in values if isinstance(one, torch.Tensor))
            return result

    # The compiler would trace the watcher, and take its time. Stances came with torch 2.6.
    stance = "torch._dynamo" in sys.modules and getattr(torch.compiler, "set_stance", None)
    with stance("force_eager") if stance else contextlib.nullcontext(), Watcher():
        yield


@contextlib.contextmanager
def _watching_cuda(used: set[str]) -> Iterator[None]:
    """For TorchScript, extensions and other threads, whose ops pass the watcher by."""

    def allocations() -> int:
        counts = (sys.modules["torch"].cuda.memory_stats(one) for one in cuda_devices_initialised())
        return sum(one.get("allocation.all.allocated", 0) for one in counts)

    before = allocations()
    yield
    if allocations() > before:
        used.add("cuda")


@contextlib.contextmanager
def _watching_mlx(used: set[str]) -> Iterator[None]:
    """For a call that evaluates its arrays and returns none."""
    if mx := sys.modules.get("mlx.core"):
        mx.reset_peak_memory()
    yield
    if (mx := sys.modules.get("mlx.core")) and mx.get_peak_memory():
        used.add("mlx")


def _kinds_within(value: object) -> set[str]:
    """Of the tensors and arrays in containers, attributes and closures, nearest first."""
    torch, mx = sys.modules.get("torch"), sys.modules.get("mlx.core")
    kinds = set()
    objects, seen = [value], set()
    for item in objects:
        if torch and issubclass(type(item), torch.Tensor):
            kinds.add(item.device.type)  # type: ignore[attr-defined]
        elif mx and type(item) is mx.array:
            kinds.add("mlx")
        elif id(item) not in seen:
            seen.add(id(item))
            with contextlib.suppress(Exception):  # An empty cell, or an object's own tricks.
                objects.extend(itertools.islice(_parts(item), _MOST_OBJECTS - len(objects)))
    return kinds


def _parts(item: Any) -> Iterator[object]:
    if isinstance(item, list | tuple):
        yield from item
    elif isinstance(item, dict):
        yield from item.values()
    elif isinstance(item, FunctionType):
        yield from (cell.cell_contents for cell in item.__closure__ or ())
    elif isinstance(item, MethodType):
        yield item.__self__
    elif isinstance(item, GeneratorType):
        yield from item.gi_frame.f_locals.values() if item.gi_frame else ()
    elif not (isinstance(item, type | ModuleType) or _is_pytests(item)):
        yield from getattr(item, "__dict__", {}).values()


def _is_pytests(item: object) -> bool:
    """Such as `request`, which leads to the data of every other test."""
    return type(item).__module__.startswith("_pytest")
