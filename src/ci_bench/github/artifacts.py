"""What a measuring job's artifact holds, and its limits: one result file, and some traces.

A pull request's code made the artifact, so the job that reads it trusts nothing in it.
"""

import gzip
import io
import zipfile
import zlib
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.github.job import announce

MAX_PACKED_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_ENTRIES = 16
# Traces stay well inside the limits: an artifact beyond them is not read, and its verdict is lost.
_MAX_TRACE_BYTES = MAX_PACKED_BYTES // 2
_MAX_TRACES = MAX_ENTRIES - 4
SKIPPED = b'{"format": "ci-bench/skipped", "version": 1}\n'
"""What stands in place of the results of a job that had nothing to measure."""


def unpack_results(packed: bytes) -> bytes:
    """Return the zip's one JSON file. It is read in memory, so no name in it becomes a path."""
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            entries = archive.infolist()
            results = [entry for entry in entries if entry.filename.endswith(".json")]
            if len(results) != 1 or len(entries) > MAX_ENTRIES:
                raise UsageError("the artifact does not hold exactly one result file")
            # Only with these two methods does zipfile stop unpacking at the size asked for.
            if results[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise UsageError("the artifact is packed by an unknown method")
            with archive.open(results[0]) as file:
                content = file.read(MAX_UNPACKED_BYTES + 1)  # The stated size can lie.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise UsageError("the artifact is not a sound zip file") from error
    if len(content) > MAX_UNPACKED_BYTES:
        raise too_large(MAX_UNPACKED_BYTES)
    return content


def too_large(limit: int) -> UsageError:
    return UsageError(f"the artifact is larger than the limit of {limit >> 20} MiB")


def pack_traces(traces: Path, results: Path) -> None:
    """Put the traces in the folder of the results, compressed, as far as there is room.

    Perfetto opens `.json.gz` files as they are, and the results remain the only `.json` file.
    """
    room = _MAX_TRACE_BYTES
    for number, file in enumerate(sorted(traces.glob("*.json"))):
        packed = gzip.compress(file.read_bytes(), compresslevel=6)
        if len(packed) > room or number >= _MAX_TRACES:
            announce("notice", f"The artifact has no room for the trace {file.name}.")
            continue
        room -= len(packed)
        (results / "traces").mkdir(exist_ok=True)
        (results / "traces" / f"{file.name}.gz").write_bytes(packed)
