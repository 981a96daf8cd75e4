"""torch as a framework. The calls that drive one device are in the modules beside this one."""

import contextlib
import ctypes
import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from ci_bench.api import Call, Function
from ci_bench.worker.frameworks.framework import ArrayFramework
from ci_bench.worker.frameworks.recorder import COMPILED_REGION, Recorder, Vocabulary

_GPU_BACKENDS = ("cuda", "mps")
"""torch gives its types of device the same names."""


class Torch(ArrayFramework):
    name = title = module = "torch"
    cpu_index = "https://download.pytorch.org/whl/cpu"
    gpu_packages = ("nvidia-", "cuda-", "triton=")
    other_package_names = ("pytorch", "pytorch-cpu", "pytorch-gpu")
    oldest_version = "2.5"  # Earlier profilers' events lack `is_user_annotation` or `start_ns`.
    version_fields = ("torch", "cuda")
    dtype_class = "dtype"
    futures = (("torch", "Future", "wait"), ("torch.distributed", "Work", "wait"))
    compilers = (
        ("torch/_dynamo/convert_frame.py", "_compile"),
        ("torch/jit/frontend.py", "get_jit_def"),
        ("triton/runtime/jit.py", "run"),
    )

    is_slow_to_import = True
    slow_cpu_modules = ("torch._dynamo",)
    variable_prefixes = ("ATEN_", "PYTORCH_", "TORCH")
    # With the fallback on, an op that MPS lacks would run on the CPU unnoticed.
    worker_variables = {"PYTORCH_ENABLE_MPS_FALLBACK": "0"}

    out_of_memory_patterns = (
        *("can't allocate memory", "_ALLOC_FAILED"),
        *("Invalid buffer size", "Failed to allocate memory on MPS"),
    )
    unsupported_patterns = (
        r"\bMPS(Graph)? (\w+ )?((doesn't|does not) support|(currently )?only supports)",
        r"not (currently |yet )?(implemented|supported) (with|by|in) (the )?MPS",
        "no kernel image is available",
    )
    remedies = {
        r"No module named 'torch'": (
            "install torch, or name an interpreter that has it with --python"
        ),
        r"not compiled with CUDA": "on a machine with an NVIDIA GPU, install a CUDA build of torch",
        r"MPS backend out of memory": (
            "free some memory; a virtual Mac, as on GitHub's hosted runners, may have no usable MPS"
        ),
        r"working triton installation": "install the version of triton that this torch asks for",
    }

    vocabulary = Vocabulary(
        fused=(
            r"aten::_scaled_dot_product_(flash|efficient|cudnn|fused|attention_math_for_mps)\w*",
            r"aten::_(transformer_encoder_layer_fwd|native_multi_head_attention|fused_\w+)",
            r"aten::(_softmax|_log_softmax|native_(layer|group|batch)_norm|gelu|silu)",
            r"aten::(_foreach_\w+|mkldnn_rnn_layer|_cudnn_rnn)",
            COMPILED_REGION,
        ),
        copies=("aten::copy_", "aten::clone", "aten::cat"),
        casts=("aten::to", "aten::_to_copy", "aten::type_as"),
        waits=(
            *("aten::_local_scalar_dense", "aten::nonzero"),
            *(f"cuda{what}Synchronize" for what in ("Device", "Stream", "Event")),
        ),
        copies_to_host=("DtoH",),
        branches=("generic_jump",),
        compiler_modules=("torch._dynamo.convert_frame", "torch._inductor.compile_fx"),
    )

    _has_seen_mps = False
    """torch cannot tell whether MPS is in use without starting it."""

    def probe(self, device: Any, compiled: bool) -> None:
        torch = self.library

        def square_and_add(x: Any) -> Any:
            return (x * x + 1).sum()

        op = torch.compile(square_and_add, fullgraph=True) if compiled else square_and_add
        answer = op(torch.full((8,), 2.0, device=device)).item()
        if answer != 40:
            raise RuntimeError(f"a test op on {device} gave {answer} instead of 40")

    def fingerprint(self) -> dict[str, str]:
        return {
            "torch": str(self.library.__version__),
            "threads": str(self.library.get_num_threads()),
            "OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "").lower(),
        }

    def seed(self, seed: int) -> None:
        # torch.manual_seed would reach for every kind of device.
        self.library.default_generator.manual_seed(seed)

    @contextlib.contextmanager
    def restoring_settings(self) -> Iterator[None]:
        torch = self.library
        threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
        with torch.set_grad_enabled(torch.is_grad_enabled()):
            try:
                yield
            finally:
                torch.set_default_dtype(dtype)
                if torch.get_num_threads() != threads:
                    torch.set_num_threads(threads)

    def compile(self, call: Call) -> Callable[[], Any]:
        torch = self.library
        # The cases of a benchmark share their code. Without a reset the second would be compiled
        # for dynamic shapes, and the ninth not at all.
        torch.compiler.reset()
        return functools.partial(torch.compile(call.function), *call.args, **call.kwargs)

    @property
    def can_trace(self) -> bool:
        return "torch._dynamo" in sys.modules

    def untraced(self, function: Function) -> Function:
        return cast(Function, self.library.compiler.disable(function))

    def recorder(self, device: Any) -> Recorder:
        # That module imports torch, and few workers need it.
        module = importlib.import_module(f"{__package__}.torch_recorder")
        return cast(Recorder, module.TorchRecorder("cuda" if device.type == "cuda" else None))

    def cache_variables(self, compile_cache: Path, extensions: Path | None) -> dict[str, str]:
        variables = {"TORCHINDUCTOR_CACHE_DIR": str(compile_cache)}
        if extensions:
            # torch builds extensions by name, so the two sides would load each other's.
            variables["TORCH_EXTENSIONS_DIR"] = str(extensions)
        return variables

    def empty_cache_variables(self, folder: Path, *, is_timed: bool) -> dict[str, str]:
        remote = ("FX_GRAPH", "AUTOGRAD", "AUTOTUNE", "BUNDLED_AUTOTUNE")
        return {
            "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
            # Inductor would choose a place within its own, but a user's kernels use ~/.triton.
            "TRITON_CACHE_DIR": str(folder / "triton"),
            # Some eager CUDA ops are compiled on first use. This folder must already exist.
            "PYTORCH_KERNEL_CACHE_PATH": str(folder),
            **{f"TORCHINDUCTOR_{cache}_REMOTE_CACHE": "0" for cache in remote},
        }

    def can_fork(self) -> bool:
        return not self.library.cuda.is_initialized()

    def settings(self) -> object:
        torch = self.library
        libraries = torch.backends.cuda.matmul, torch.backends.cudnn, torch.backends.mkldnn
        return (
            *(torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()),
            *(torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark),
            torch.get_default_device(),
            *(getattr(library, "fp32_precision", None) for library in libraries),
        )

    @property
    def array_type(self) -> type:
        return cast(type, self.library.Tensor)

    def readable(self, array: Any, most_dense_elements: int) -> Any:
        if array.is_meta or array.is_nested:
            return None
        tensor = array.detach()
        if tensor.is_quantized:
            tensor = tensor.dequantize()
        if tensor.layout is self.library.strided:
            return tensor
        return tensor.to_dense() if tensor.numel() <= most_dense_elements else None

    def parts(self, array: Any) -> Iterable[tuple[str, Any, bool]] | None:
        if array.is_nested:
            return ((f"[{n}]", tensor, False) for n, tensor in enumerate(array.unbind()))
        if array.is_sparse:
            entries = array.coalesce()
            return (".indices", entries.indices(), True), (".values", entries.values(), True)
        return None

    def to_bytes(self, array: Any, dtype: str) -> bytes:
        torch = self.library
        # Copy into a new tensor, since a subclass or a lazy conjugate has no usable pointer.
        plain = torch.empty(array.shape, dtype=getattr(torch, dtype), device="cpu")
        plain.copy_(array.cpu())
        return ctypes.string_at(plain.data_ptr(), plain.numel() * plain.element_size())

    def place_of(self, device: Any) -> str | None:
        return device.type if isinstance(device, self.library.device) else None

    def buffer_of(self, array: Any) -> tuple[int, int, str] | None:
        try:
            storage = array.untyped_storage()
            return storage.data_ptr(), storage.nbytes(), array.device.type
        except (RuntimeError, NotImplementedError):  # It is sparse, or wraps other tensors.
            return None

    def matrix_product(self, device: Any, rows: int, size: int) -> Call:
        torch = self.library
        inputs = tuple(torch.full((count, size), 0.5, device=device) for count in (rows, size))
        return Call(lambda a, b: torch.matmul(a, b), args=inputs)

    def spin(self, device: Any, cycles: int) -> None:
        self.library.cuda._sleep(cycles)

    def backend_of(self, array: Any) -> str:
        kind: str = array.device.type
        return kind if kind in _GPU_BACKENDS else "cpu"

    @contextlib.contextmanager
    def watching(self, backends: set[str]) -> Iterator[None]:
        with self._watching_ops(backends) if self.is_loaded else contextlib.nullcontext():
            # The ops of TorchScript, extensions and other threads show only in the allocator.
            before = self._cuda_allocations()
            yield
            if self._cuda_allocations() > before:
                backends.add("cuda")
        self._has_seen_mps |= "mps" in backends and self.library.backends.mps.is_built()

    def started_backend(self) -> str | None:
        return "cuda" if _cuda_contexts() else None

    def holds_gpu_memory(self) -> bool:
        return bool(self.library.cuda.memory_allocated())

    def may_miss_a_device(self, device: Any) -> bool:
        is_waited_for = self._has_seen_mps or self.place_of(device) == "mps"
        return not is_waited_for and self.library.backends.mps.is_built()

    def synchronise_others(self, device: Any) -> None:
        if self._has_seen_mps and self.place_of(device) != "mps":
            self.library.mps.synchronize()
        for index in _cuda_contexts():
            torch = self.library
            if (other := torch.device("cuda", index)) != device:
                torch.cuda.synchronize(other)

    @contextlib.contextmanager
    def _watching_ops(self, backends: set[str]) -> Iterator[None]:
        torch, backend_of = self.library, self.backend_of

        class Watcher(torch.overrides.TorchFunctionMode):  # type: ignore[misc, name-defined]
            def __torch_function__(
                self, function: Any, types: object, args: Any = (), kwargs: Any = None
            ) -> Any:
                result = function(*args, **(kwargs or {}))
                if backends.isdisjoint(_GPU_BACKENDS):
                    values = (*args, *(kwargs or {}).values(), result)
                    backends.update(backend_of(v) for v in values if isinstance(v, torch.Tensor))
                return result

        # The compiler would trace the watcher, which is slow. Stances came with torch 2.6.
        stance = "torch._dynamo" in sys.modules and getattr(torch.compiler, "set_stance", None)
        with stance("force_eager") if stance else contextlib.nullcontext(), Watcher():
            yield

    def _cuda_allocations(self) -> int:
        counts = (self.library.cuda.memory_stats(index) for index in _cuda_contexts())
        return sum(count.get("allocation.all.allocated", 0) for count in counts)


def _cuda_contexts() -> list[int]:
    """Return the indices of the GPUs in use. Waiting for any other would initialise it."""
    torch = sys.modules.get("torch")
    if not (torch and torch.cuda.is_initialized()):
        return []
    has_context = getattr(torch._C, "_cuda_hasPrimaryContext", None)
    if has_context is None:
        return [torch.cuda.current_device()]
    return [index for index in range(torch.cuda.device_count()) if has_context(index)]
