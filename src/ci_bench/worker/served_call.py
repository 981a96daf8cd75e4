"""Here is a callable: serve requests on it."""

from pathlib import Path
from time import perf_counter

from ci_bench import api
from ci_bench.backends.protocol import Backend
from ci_bench.worker.channel import Message
from ci_bench.worker.failures import describe_failure
from ci_bench.worker.timer import Timer


class ServedCall:
    """Each public method is a request; its arguments and its answer are JSON."""

    def __init__(
        self, backend: Backend, call: api.Call, root: Path, *, compiled: bool = False
    ) -> None:
        self._call, self._root = call, root
        self._timer = Timer(backend, call, compiled=compiled)

    def declaration(self) -> Message:
        call = self._call
        metrics = [
            {"name": one.name, "unit": one.unit, "higher_is_better": one.higher_is_better}
            for one in call.metrics
        ]
        work = {"flops": call.flops, "bytes_moved": call.bytes_moved}
        return {"metrics": metrics, **{k: v if v is None else float(v) for k, v in work.items()}}

    def first_call(self) -> Message:
        return {"seconds": self._timer.first_call()}

    def sample(self, calls: int) -> Message:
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
            failure = describe_failure(error, self._root)
            message = failure["message"].removeprefix("AssertionError: ")
            return {"failure": failure | {"kind": "wrong-result", "message": message}}
        return {}

    def tear_down(self) -> None:
        self._timer.tear_down()
