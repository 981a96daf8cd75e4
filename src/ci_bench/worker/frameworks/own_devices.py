"""A backend for code that chooses its own devices."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ci_bench.worker.devices.protocol import SEED, Backend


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
    from ci_bench.worker.frameworks.mlx_arrays import arrays_in

    return arrays_in(value)
