"""What the harness needs of a framework. The defaults are those of plain Python.

A framework's module must not import its library: the controller reads the class attributes, and a
worker must load only what its cases use. Methods reach the library through `self.library`.
"""

import contextlib
import functools
import importlib
import itertools
import math
import os
import random
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from ci_bench.api import Call, Function
from ci_bench.worker.clock import perf_counter
from ci_bench.worker.devices.device import unavailable
from ci_bench.worker.frameworks.recorder import Recorder, Vocabulary
from ci_bench.worker.versions import why_too_old

_PYTHON_STEPS = 100_000
MATRIX_SIZES = (64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192)
_ENOUGH_SECONDS = 0.002
"""A product that takes this long fills the device, and its launch is a small part of it."""
_PIECE_SECONDS = 0.0005
_PYTHON_STEPS_IN_A_PIECE = 10_000


def seed_python(seed: int) -> None:
    """Seed the generators that code of any framework may draw from."""
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


class Framework:
    """Plain Python, and the base of every other framework."""

    name = "python"
    """As in `@benchmark(framework=...)`. For a library, it is also the package's name."""
    title = "plain Python"
    module = "builtins"
    is_lazy = False
    """Whether every result needs `evaluate`."""
    compiles_whole_calls = False
    """Whether a compiled call runs none of its Python, and so has no laps."""
    version_fields: tuple[str, ...] = ()
    """The fields of a fingerprint that change when the framework is upgraded."""
    vocabulary = Vocabulary()
    compilers: tuple[tuple[str, str], ...] = (("numba/core/dispatcher.py", "compile"),)
    """The file and name of each function that compiles a user's function without calling it."""
    futures: tuple[tuple[str, str, str], ...] = (
        ("concurrent.futures", "Future", "result"),
        ("multiprocessing.pool", "ApplyResult", "get"),
    )
    """The module and class of each kind of future, and the method that waits for one."""

    @property
    def is_loaded(self) -> bool:
        return sys.modules.get(self.module) is not None

    @functools.cached_property
    def library(self) -> Any:
        return importlib.import_module(self.module)

    # Running a case.

    def require_version(self) -> None:
        """Raise if the library is too old."""

    def probe(self, device: Any, compiled: bool) -> None:
        """Run a real op and read its result. Raise if the device does not work."""

    def fingerprint(self) -> dict[str, str]:
        return {}

    def seed(self, seed: int) -> None:
        """Seed the framework's generator, without touching any device."""

    def restoring_settings(self) -> AbstractContextManager[None]:
        """Return a context that undoes the global settings which a case commonly changes."""
        return contextlib.nullcontext()

    def evaluate(self, *values: Any) -> None:
        """Compute whatever is lazy in `values`. This runs inside the clock."""

    def compile(self, call: Call) -> Callable[[], Any]:
        raise NotImplementedError("this backend has no compiled mode")

    @property
    def can_trace(self) -> bool:
        """Whether it has loaded a compiler that follows a call into every function."""
        return False

    def untraced(self, function: Function) -> Function:
        """Return a function at which that compiler ends its graph, and which it runs as it is."""
        return function

    def recorder(self, device: Any) -> Recorder:
        return Recorder()

    def known_work(self, device: Any, amount: int, folder: Path) -> Call:
        """Return work whose time is proportional to `amount`, for `doctor` to test the timer."""
        return Call(lambda: sum(range(amount * _PYTHON_STEPS)))

    def known_pieces(self, device: Any, count: int, folder: Path) -> Call:
        """Return work of `count` equal pieces, so that one more is a small and known slowdown."""
        return Call(lambda: sum(range(count * _PYTHON_STEPS_IN_A_PIECE)))

    def spin(self, device: Any, cycles: int) -> None:
        """Launch a kernel that lasts so many cycles. Only a device with a tracer is asked to."""
        raise NotImplementedError


class ArrayFramework(Framework):
    """A framework with a library of arrays. Code may use it whichever backend is open."""

    # Installing it.

    extra = ""
    """The extra, such as `[cpu]`, without which pip's package may have no device."""
    cpu_index = ""
    """The package index that has a build without GPU libraries, if PyPI's has them."""
    gpu_packages: tuple[str, ...] = ()
    """How the lines that pin those libraries start, in a list of requirements."""
    other_package_names: tuple[str, ...] = ()
    """What conda and its users also call it."""
    oldest_version = "0"

    def require_version(self) -> None:
        if reason := why_too_old(self.title, str(self.library.__version__), self.oldest_version):
            raise unavailable(reason, f"update {self.name}")

    # Starting workers.

    is_slow_to_import = False
    """Whether it pays to import it once, and to fork the workers from that process."""
    slow_cpu_modules: tuple[str, ...] = ()
    """Further slow modules. Importing them may ask for a GPU, which no fork could then use."""
    variable_prefixes: tuple[str, ...] = ()
    """The environment variables that the library reads once, when it loads."""
    worker_variables: Mapping[str, str] = {}
    """The environment variables that every worker starts with."""

    def cache_variables(self, compile_cache: Path, extensions: Path | None) -> dict[str, str]:
        """Return the environment variables that keep one side's compiled code in these folders."""
        return {}

    def empty_cache_variables(self, folder: Path, *, is_timed: bool) -> dict[str, str]:
        """Return those that move all of its compile caches into an empty folder, for a cold case.

        `is_timed` says that the case is of this framework. Others may use it too.
        """
        return {}

    def prepare_worker(self) -> None:
        """Act before a worker runs any of the user's code. The library may not be loaded yet."""

    def can_fork(self) -> bool:
        return True

    settings_at_import: object = None
    """What `settings` returns before any code has used the library, if that is known."""

    def settings(self) -> object:
        """Return the global settings by which one file or case could change the others."""
        return None

    # The words of its failures, as regular expressions.

    out_of_memory_patterns: tuple[str, ...] = ()
    unsupported_patterns: tuple[str, ...] = ()
    last_words: tuple[str, ...] = ()
    """How the line starts that `Device.explain_crashes` prints."""
    remedies: Mapping[str, str] = {}
    """What `doctor` advises, by a pattern in the error."""

    # Arrays. These are asked only of a framework that is loaded.

    dtype_class = ""
    """The name, in `module`, of the class of dtypes."""

    @property
    def array_type(self) -> type:
        raise NotImplementedError

    def readable(self, array: Any, most_dense_elements: int) -> Any:
        """Return the array in a form that can be sliced and read, or None if it has none."""
        return array

    def parts(self, array: Any) -> Iterable[tuple[str, Any, bool]] | None:
        """Split an array that is not `readable`. Each part is (path, value, is optional)."""
        return None

    def reading(self) -> AbstractContextManager[object]:
        """Return the context in which to slice and convert arrays, whatever their dtype."""
        return contextlib.nullcontext()

    def to_bytes(self, array: Any, dtype: str) -> bytes:
        """Return the elements in row-major order, converted to the dtype of that name."""
        raise NotImplementedError

    def place_of(self, device: Any) -> str | None:
        """Name the memory that a device uses, or return None if it is another framework's.

        The host's memory is `cpu`.
        """
        raise NotImplementedError

    def buffer_of(self, array: Any) -> tuple[int, int, str] | None:
        """Return the identity, size and place of its memory. Views share one where possible."""
        raise NotImplementedError

    def matrix_product(self, device: Any, rows: int, size: int) -> Call:
        """Return a call that multiplies a matrix of so many rows by a square one of that size."""
        raise NotImplementedError

    def known_work(self, device: Any, amount: int, folder: Path) -> Call:
        """Return one matrix product, whose rows are proportional to `amount`.

        Two launches would take twice as long as one even if nothing waited for the device, so they
        would prove nothing.
        """
        size = self._size_that_takes(_ENOUGH_SECONDS, device, folder)
        return self.matrix_product(device, amount * size, size)

    def known_pieces(self, device: Any, count: int, folder: Path) -> Call:
        """Return products of one shape, since a kernel's time grows with its rows only in steps.

        No two have the same operands, or a compiler would merge them.
        """
        size = self._size_that_takes(_PIECE_SECONDS, device, folder)
        products = [self.matrix_product(device, size, size) for _ in range(math.isqrt(count) + 1)]
        multiply = products[0].function
        chosen = list(itertools.product(range(len(products)), repeat=2))[:count]
        return Call(
            lambda lefts, rights: [multiply(lefts[i], rights[j]) for i, j in chosen],
            args=tuple(zip(*(one.args for one in products), strict=True)),
        )

    def _size_that_takes(self, seconds: float, device: Any, folder: Path) -> int:
        """The first worker finds the size, and keeps it in `folder` for all the others."""
        kept = folder / f"size for {seconds} s of {self.name} on {device}"
        if not kept.exists():
            for size in MATRIX_SIZES:
                call = self.matrix_product(device, size, size)
                if all(_seconds_until_read(call) > seconds for _ in range(10)):
                    break
            # Both sides are set up at once, and must take the same size even then.
            draft = kept.with_name(f"{kept.name}, by {os.getpid()}")
            draft.write_text(str(size))
            with contextlib.suppress(FileExistsError):
                kept.hardlink_to(draft)
        return int(kept.read_text())

    # Code that chooses its own devices. These are asked whether or not the framework is loaded.

    def backend_of(self, array: Any) -> str:
        """Name the eager backend that an array belongs to."""
        raise NotImplementedError

    def watching(self, backends: set[str]) -> AbstractContextManager[None]:
        """Return a context that adds the backends which the code inside it uses."""
        return contextlib.nullcontext()

    def started_backend(self) -> str | None:
        """Name the backend of which this process has a GPU context, if it has one."""
        return None

    def holds_gpu_memory(self) -> bool:
        return False

    def may_miss_a_device(self, device: Any) -> bool:
        """Tell whether `synchronise_others` knows of some device only once `watching` saw it."""
        return False

    def synchronise_others(self, device: Any) -> None:
        """Wait for work that waiting for `device` would miss. This runs inside the clock."""

    def lazy_arrays_in(self, value: Any) -> list[Any]:
        """Return the arrays within a value that `evaluate` would have to compute."""
        return []


def _seconds_until_read(call: Call) -> float:
    """Time a call by reading its result, since the harness's way of waiting is under test."""
    started = perf_counter()
    call.function(*call.args)[0, 0].item()
    return perf_counter() - started
