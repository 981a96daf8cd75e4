"""A trace in Chrome's JSON format, which Perfetto opens, for what has no profiler of its own."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from ci_bench.worker.profiling.frames import Sample
from ci_bench.worker.profiling.recorder import Operation
from ci_bench.worker.protocol import Message

_TRACKS = {1: "Python", 2: "Primitives, evaluated one by one"}


def write_trace(file: Path, samples: Sequence[Sample], operations: Iterable[Operation]) -> None:
    events: list[Message] = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": name}}
        for track, name in _TRACKS.items()
    ]
    paths = [
        (*(f"{path}:{line}" for path, line in reversed(one.stack)), one.function or "(harness)")
        for one in samples
    ]
    for depth in range(max(map(len, paths), default=0)):
        levels = (path[: depth + 1] for path in paths)
        for path, group in groupby(zip(levels, samples, strict=True), key=lambda one: one[0]):
            run = [sample for _, sample in group]
            if len(path) > depth:
                events.append(_slice(path[-1], 1, run[0].start, run[-1].end))
    events += [_slice(one.name, 2, one.start, one.end, inputs=one.inputs) for one in operations]
    file.write_text(json.dumps({"traceEvents": events}))


def _slice(name: str, track: int, start: float, end: float, **details: str) -> Message:
    # Whole microseconds, or rounding would push a slice out of its parent.
    first, last = round(start * 1e6), round(end * 1e6)
    place = {"pid": 1, "tid": track, "ts": first, "dur": last - first}
    return {"ph": "X", "name": name, **place, "args": details}
