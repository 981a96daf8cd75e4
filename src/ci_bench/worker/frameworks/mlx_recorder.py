"""Recording MLX's graph primitives. MLX has no profiler, so this wraps its functions."""

import contextlib
import io
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import mlx.core as mx

from ci_bench.worker.clock import perf_counter
from ci_bench.worker.frameworks.mlx import arrays_in
from ci_bench.worker.frameworks.recorder import (
    WAIT,
    WHOLE_GRAPH,
    Operation,
    Recorder,
    Recording,
    Work,
)

_WAITING = ("eval", "item", "tolist", "__bool__", "__int__", "__float__", "__array__")
_SENDING, _JOINING = "async_eval", "synchronize"
_LEFT_ALONE = (
    *("__init__", "__len__", "__iter__", "__repr__", "__format__", "__getstate__", "__setstate__"),
    *("export_to_dot", "seed"),
    # These run the project's own code, whose operations are seen one by one.
    *("vjp", "jvp", "grad", "value_and_grad", "vmap", "compile", "checkpoint"),
)
_VIEWS = frozenset(
    {"Broadcast", "ExpandDims", "Flatten", "Reshape", "Slice", "Split", "Squeeze", "StopGradient"}
    | {"Transpose", "Unflatten"}
)

_Wrapper = Callable[[str, Callable[..., Any]], Callable[..., Any]]


class MlxRecorder(Recorder):
    packages = ("mlx",)

    def __init__(self, *, on_gpu: bool) -> None:
        self._eval = mx.eval
        round_trips = [self._time_smallest_graph() for _ in range(20)]
        low, median, high = statistics.quantiles(round_trips)
        # On the CPU only a disturbance lengthens a round trip. A GPU's differs every time, and
        # the best one would leave the rest of that time with every operation.
        self._wait_seconds = median if on_gpu else min(round_trips)
        self._resolution = high - low if on_gpu else 0.0
        self._own_seconds: defaultdict[str, list[float]] = defaultdict(list)

    def observe(self, work: Work) -> Recording:
        recording = Recording()

        def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
            def wait(*args: Any, **kwargs: Any) -> Any:
                start = perf_counter()
                try:
                    return function(*args, **kwargs)
                finally:
                    recording.busy.append((start, perf_counter()))

            return wait

        with _wrapped(timed, None):
            work()
        return recording

    def itemise(self, work: Work) -> Recording:
        operations: list[Operation] = []
        has_sent = False

        def waiting(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
            def wait(*args: Any, **kwargs: Any) -> Any:
                nonlocal has_sent
                operations.extend(self._evaluate(WHOLE_GRAPH, arrays_in(args), ()))
                sends, joins = name.endswith(_SENDING), name.endswith(_JOINING)
                if not sends and (has_sent or not joins):  # An idle stream holds nobody up.
                    now = perf_counter()
                    operations.append(
                        Operation(WAIT, "primitive", now, now, self._wait_seconds, via=name)
                    )
                has_sent = sends
                return function(*args, **kwargs)

            return wait

        def eager(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
            def build(*args: Any, **kwargs: Any) -> Any:
                inputs = _arrays_among([*args, *kwargs.values()])
                operations.extend(self._evaluate(WHOLE_GRAPH, inputs, ()))
                result = function(*args, **kwargs)
                made = args[0] if name.endswith("__setitem__") else result
                operations.extend(self._evaluate(name, _arrays_among([made]), inputs))
                return result

            return build

        with _wrapped(waiting, eager):
            work()
        return Recording(operations)

    def facts(self, call_once: Work) -> dict[str, Any]:
        primitives: Counter[str] = Counter()

        def counting(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
            def wait(*args: Any, **kwargs: Any) -> Any:
                primitives.update(_primitives_behind(arrays_in(args)))
                return function(*args, **kwargs)

            return wait

        with _wrapped(counting, None):
            call_once()
        own = {name: statistics.median(seconds) for name, seconds in self._own_seconds.items()}
        too_short = sorted(name for name in own if own[name] < self._resolution)
        return {"primitives": primitives, "too_short": too_short}

    def _evaluate(
        self, function: str, arrays: Sequence[mx.array], inputs: Sequence[mx.array]
    ) -> list[Operation]:
        primitives = _primitives_behind(arrays)
        if not primitives:
            return []
        start = perf_counter()
        try:
            self._eval(*arrays)
        except (ValueError, RuntimeError):
            return []  # Inside compile or vmap, an array is only a placeholder.
        end = perf_counter()
        working = [one for one in primitives if one not in _VIEWS] or primitives[-1:]
        alone = len(set(working)) == 1 and function != WHOLE_GRAPH
        # What one function builds of several primitives can only be timed as a whole.
        name, via = (working[0], function) if alone else (function, "")
        seconds = max(end - start - self._wait_seconds, 0)
        self._own_seconds[name].append(seconds)
        shapes = str([one.shape for one in (*inputs, *arrays)])
        dtypes = tuple(str(one.dtype).rpartition(".")[2] for one in (*inputs, *arrays))
        if function == WHOLE_GRAPH:
            inside = str(sorted(primitives))
            return [Operation(name, "primitive", start, end, seconds, inside, dtypes, calls=0)]
        given = f"{shapes}{dtypes}"
        return [
            Operation(name, "primitive", start, end, seconds, given, dtypes, via, shapes=shapes)
        ]

    def _time_smallest_graph(self) -> float:
        graph = mx.array(1.0) + 1
        start = perf_counter()
        self._eval(graph)
        return perf_counter() - start


def _primitives_behind(arrays: Sequence[mx.array]) -> list[str]:
    """Name the primitives that evaluating `arrays` would run."""
    if not arrays:
        return []
    graph = io.StringIO()
    mx.export_to_dot(graph, *arrays)
    names = re.findall(r'label ="([^"]+)"', graph.getvalue())
    return ["Compiled" if one.startswith("Compiled") else one for one in names]


def _arrays_among(values: Sequence[Any]) -> list[mx.array]:
    """Find the arrays at the top level. Unlike `arrays_in`, this leaves a generator unread."""
    flat = (one for item in values for one in (item if type(item) in (list, tuple) else [item]))
    return [one for one in flat if isinstance(one, mx.array)]


@contextlib.contextmanager
def _wrapped(for_waiting: _Wrapper, for_building: _Wrapper | None) -> Iterator[None]:
    owners = {"mx": mx, "mx.array": mx.array}
    owners |= {f"mx.{name}": getattr(mx, name) for name in ("fast", "fft", "linalg", "random")}
    with contextlib.ExitStack() as originals:
        for prefix, owner in owners.items():
            for name, function in list(vars(owner).items()):
                waits = name in (*_WAITING, _SENDING, _JOINING)
                wrap = for_waiting if waits else for_building
                is_native = type(function).__name__ in ("nb_func", "nb_method")
                if wrap and (is_native or name == _SENDING) and name not in _LEFT_ALONE:
                    setattr(owner, name, wrap(f"{prefix}.{name}", function))
                    originals.callback(setattr, owner, name, function)
        yield
