"""Putting a check's traces beside its results, so that the job's artifact holds them too."""

import gzip
from pathlib import Path

from ci_bench.github import runner
from ci_bench.github.artifacts import MOST_ENTRIES, MOST_PACKED_BYTES

# An artifact past its limits is not read, and no trace is worth the verdict.
_MOST_BYTES = MOST_PACKED_BYTES // 2
_MOST_TRACES = MOST_ENTRIES - 4


def pack_traces(traces: Path, results: Path) -> None:
    """Perfetto opens them as they are, and only the results end in `.json`."""
    room = _MOST_BYTES
    for number, file in enumerate(sorted(traces.glob("*.json"))):
        packed = gzip.compress(file.read_bytes(), compresslevel=6)
        if len(packed) > room or number >= _MOST_TRACES:
            runner.announce("notice", f"The artifact has no room for the trace {file.name}.")
            continue
        room -= len(packed)
        (results / "traces").mkdir(exist_ok=True)
        (results / "traces" / f"{file.name}.gz").write_bytes(packed)
