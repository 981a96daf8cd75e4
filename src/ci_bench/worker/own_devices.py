"""Code that chooses its own devices: seeing which it uses, and waiting for all of them."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from types import FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

from ci_bench.worker.arrays import is_opaque
from ci_bench.worker.backends import BACKENDS, Backend
from ci_bench.worker.frameworks.framework import ArrayFramework, seed_python
from ci_bench.worker.frameworks.registry import (
    ARRAY_FRAMEWORKS,
    FRAMEWORKS,
    PYTHON,
    framework_of_array,
    loaded_frameworks,
)

_MOST_OBJECTS = 10_000


def seed_generators(seed: int) -> None:
    """Seed every library that is imported, without touching a device."""
    seed_python(seed)
    for framework in loaded_frameworks():
        framework.seed(seed)


def uses_arrays(call: Callable[[], Any]) -> bool:
    """Make two calls, and tell whether they compute with any framework's arrays."""
    used: set[str] = set()
    first = call()
    try:
        with _watching(used):
            second = call()
    except Exception:
        return True  # Only a framework's operations can fail for being watched.
    # An extension shows only in the new array that it returns.
    return bool(used or (framework_of_array(second) and second is not first))


@contextlib.contextmanager
def _watching(backends: set[str]) -> Iterator[None]:
    with contextlib.ExitStack() as watchers:
        for framework in ARRAY_FRAMEWORKS:
            watchers.enter_context(framework.watching(backends))
        yield


class OwnDevices(Backend):
    """The backend that the code was seen to use, extended to wait for any other device too.

    Base may use a device that head does not, and one test may use two.
    """

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend._framework, backend._device)
        self._lazy = [one for one in ARRAY_FRAMEWORKS if one.is_lazy]
        self.synchronise = self._synchronise_all
        if not self.is_lazy:
            self.evaluate = self._evaluate_any

    @contextlib.contextmanager
    def case_scope(self) -> Iterator[None]:
        self.is_lazy = self._framework.is_lazy
        with super().case_scope():
            yield

    def seed(self, seed: int) -> None:
        super().seed(seed)
        seed_generators(seed)

    def find_other_devices(self, call: Callable[[], object]) -> None:
        if any(one.may_miss_a_device(self.device) for one in loaded_frameworks()):
            # A call can fail for being watched. Any other error will show in the samples.
            with contextlib.suppress(Exception), _watching(set()):
                call()

    def _synchronise_all(self) -> None:
        self._device.synchronise()
        for framework in ARRAY_FRAMEWORKS:
            framework.synchronise_others(self.device)

    def _evaluate_any(self, *values: Any) -> None:
        for framework in self._lazy:
            if arrays := framework.lazy_arrays_in(values):
                self.is_lazy = True
                framework.evaluate(arrays)


class DeviceUse:
    """Sees which backend a call uses. A process needs one, for all of its tests.

    That a GPU is initialised says little: an earlier test or a fixture may have done it, and a test
    on the CPU often synchronises the GPU to be safe. So what the call itself does comes first.
    """

    backend: str | None
    framework: str | None
    """Both are None until a call has been observed, or if it failed before it showed them."""
    unsure: bool
    """Whether only a process in which nothing else has run can tell."""

    def __init__(self, opaque_packages: tuple[str, ...] = ()) -> None:
        """The objects of `opaque_packages` are not searched for arrays."""
        self._opaque_packages = opaque_packages
        self._tests = 0

    def begin(self) -> None:
        """Start on another test, before its set-up."""
        self.backend, self.framework, self.unsure = None, None, False
        self._tests += 1
        self._had_gpu = _framework_with_gpu() is not None

    def observe(self, call: Callable[[], Any], inputs: object) -> Any:
        """Make the call, set `backend` and `framework`, and return its result."""
        used: set[str] = set()
        try:
            with _watching(used):
                result = call()
        except BaseException:
            # An eager call that fails on the CPU may have been on its way to a GPU.
            used |= self._backends_within(inputs)
            self._choose({name for name in used if any(_precedence(name))})
            raise
        self._choose(used | self._backends_within(result) or self._backends_within(inputs))
        if self.backend is None:
            self._choose_by_context()
        return result

    def _choose(self, used: set[str]) -> None:
        self.backend = max(filter(used.__contains__, BACKENDS), key=_precedence, default=None)
        self.framework = self.backend and BACKENDS[self.backend].main_framework

    def _choose_by_context(self) -> None:
        """Place a call that shows nothing, as plain Python and the replay of a GPU graph do."""
        self.backend, self.framework = "cpu", PYTHON.name
        if framework := _framework_with_gpu():
            if self._had_gpu:
                self.unsure = self._tests > 1
            if not self._had_gpu or framework.holds_gpu_memory():
                self.backend, self.framework = framework.started_backend(), framework.name

    def _backends_within(self, value: object) -> set[str]:
        """Search containers, attributes and closures for arrays, the nearest first."""
        frameworks = [(one.array_type, one) for one in loaded_frameworks()]
        backends = set()
        objects, seen = [value], set()
        for item in objects:
            owner = next((one for kind, one in frameworks if issubclass(type(item), kind)), None)
            if owner:
                backends.add(owner.backend_of(item))
            elif id(item) not in seen:
                seen.add(id(item))
                with contextlib.suppress(Exception):  # A cell may be empty, or an attribute raise.
                    room = _MOST_OBJECTS - len(objects)
                    objects.extend(itertools.islice(self._parts(item), room))
        return backends

    def _parts(self, item: Any) -> Iterator[object]:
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
        elif not (isinstance(item, type | ModuleType) or is_opaque(item, self._opaque_packages)):
            yield from getattr(item, "__dict__", {}).values()


def _precedence(backend: str) -> tuple[bool, bool]:
    """Rank the backends that one call used: an eager GPU first, then lazy work, then the CPU.

    Lazy results are evaluated on any backend, but an eager GPU may be waited for only on its own.
    """
    spec = BACKENDS[backend]
    is_lazy = FRAMEWORKS[spec.main_framework].is_lazy
    return spec.on_gpu and not is_lazy, is_lazy


def _framework_with_gpu() -> ArrayFramework | None:
    return next((one for one in ARRAY_FRAMEWORKS if one.started_backend()), None)
