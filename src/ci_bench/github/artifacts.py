"""What an artifact holds."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.github.job import announce

MOST_PACKED_BYTES = 64 * 2**20
MOST_UNPACKED_BYTES = 128 * 2**20
MOST_ENTRIES = 16


def unpack(packed: bytes) -> bytes:
    """Its one JSON file, read in memory: no name in it ever becomes a path."""
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            entries = archive.infolist()
            results = [one for one in entries if one.filename.endswith(".json")]
            if len(results) != 1 or len(entries) > MOST_ENTRIES:
                raise UsageError("the artifact does not hold exactly one result file")
            # Only these two methods are unpacked a piece at a time.
            if results[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise UsageError("the artifact is packed by an unknown method")
            with archive.open(results[0]) as file:
                content = file.read(MOST_UNPACKED_BYTES + 1)  # The stated size can lie.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise UsageError("the artifact is not a sound zip file") from error
    if len(content) > MOST_UNPACKED_BYTES:
        raise too_large(MOST_UNPACKED_BYTES)
    return content


def too_large(limit: int) -> UsageError:
    return UsageError(f"the artifact is larger than the limit of {limit >> 20} MiB")


# An artifact past its limits is not read, and no trace is worth the verdict.
_MOST_BYTES = MOST_PACKED_BYTES // 2
_MOST_TRACES = MOST_ENTRIES - 4


def pack_traces(traces: Path, results: Path) -> None:
    """Perfetto opens them as they are, and only the results end in `.json`."""
    room = _MOST_BYTES
    for number, file in enumerate(sorted(traces.glob("*.json"))):
        packed = gzip.compress(file.read_bytes(), compresslevel=6)
        if len(packed) > room or number >= _MOST_TRACES:
            announce("notice", f"The artifact has no room for the trace {file.name}.")
            continue
        room -= len(packed)
        (results / "traces").mkdir(exist_ok=True)
        (results / "traces" / f"{file.name}.gz").write_bytes(packed)
