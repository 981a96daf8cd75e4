"""Here is a callable: serve requests on it."""

import gc
from pathlib import Path
from time import perf_counter

from ci_bench import api
from ci_bench.worker.arrays import held_bytes
from ci_bench.worker.backends import Backend
from ci_bench.worker.failures import as_wrong_result, describe_failure
from ci_bench.worker.outputs import describe_output
from ci_bench.worker.placement import move_to
from ci_bench.worker.protocol import Message
from ci_bench.worker.timer import Timer


class ServedCall:
    """Each public method is a request; its arguments and its answer are JSON."""

    def __init__(
        self, backend: Backend, call: api.Call, root: Path, *, compiled: bool = False
    ) -> None:
        self._backend, self._call, self._root = backend, call, root
        self._kept: list[object] = []
        self._timer = Timer(backend, call, compiled=compiled)

    def declaration(self) -> Message:
        call = self._call
        metrics = [
            {"name": one.name, "unit": one.unit, "higher_is_better": one.higher_is_better}
            for one in call.metrics
        ]
        work = {"flops": call.flops, "bytes_moved": call.bytes_moved}
        return {"metrics": metrics, **{k: v if v is None else float(v) for k, v in work.items()}}

    def first_call(self, keep_result: bool = False, core: int | None = None) -> Message:
        move_to(core)
        seconds, result = self._timer.first_call()
        self._kept = [result] if keep_result else []
        return {"seconds": seconds}

    def output(self, file: str) -> Message:
        """Of the first call. Comes before another can change it."""
        return describe_output(self._kept.pop(), Path(file), self._root)

    def peak_memory(self) -> Message:
        gauge = self._backend.memory_gauge()
        gc.collect()
        level, arrays = gauge.level(), held_bytes(self._call, self._backend.device)
        extra = gauge.extra_during(self._timer.result)
        return {"source": gauge.source, "level": level, "arrays": arrays, "extra": extra}

    def working_dtypes(self) -> Message:
        return {"dtypes": sorted(self._backend.recorder().dtypes_in(self._timer.result))}

    def sample(self, calls: int, core: int | None = None) -> Message:
        move_to(core)
        started = perf_counter()
        seconds, metrics = self._timer.sample(calls)
        return {"seconds": seconds, "metrics": metrics, "wall_seconds": perf_counter() - started}

    def empty_sample(self, calls: int) -> Message:
        return {"seconds": min(self._timer.empty_sample(calls) for _ in range(3))}

    def check(self) -> Message:
        check = self._call.check
        if check is None:
            return {}
        result = self._timer.result()
        try:
            verdict = check(result)
            if verdict is not None and not verdict:
                raise AssertionError("the check of the result returned false")
        except api.Skipped as skipped:
            return {"unchecked": str(skipped)}
        except AssertionError as error:
            return {"failure": as_wrong_result(describe_failure(error, self._root))}
        return {}

    def start_profile(self) -> Message:
        """Comes before the first call."""
        from ci_bench.worker.profiler import Profiler  # Late: few workers need it.

        self._profiler = Profiler(self._backend, self._timer, self._root)
        return {}

    def follow_lines(self) -> Message:
        return {"steps": self._profiler.follow_lines()}

    def profile_round(
        self, calls: int, call_seconds: float, traced: bool, core: int | None = None
    ) -> Message:
        move_to(core)
        self._profiler.round(calls, call_seconds, traced=traced)
        return {}

    def save_trace(self, file: str) -> Message:
        """Of the last round."""
        self._profiler.save_trace(Path(file))
        return {}

    def profile(self) -> Message:
        return self._profiler.finish()

    def tear_down(self) -> None:
        self._timer.tear_down()
