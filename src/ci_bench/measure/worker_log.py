"""All that a worker prints. It explains a crash, and is the only sign of some devices' failures."""

import fcntl
import os
import tempfile

from ci_bench.worker.failures import device_failure_in, shorten
from ci_bench.worker.protocol import Message

_TAIL_BYTES = 1 << 14
_PIECE_BYTES = 1 << 20
_REPORT_BYTES = 2_000
"""A device's report fits into this, so each piece is read with this much of the next."""


class WorkerLog:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.descriptor = self._file.fileno()
        # No mode gives a temporary file this. Without it, an emptied log would refill with zeros.
        fcntl.fcntl(self.descriptor, fcntl.F_SETFL, os.O_APPEND)
        self._searched = 0
        self._failure: Message | None = None

    def tail(self) -> str:
        return self._tail().decode(errors="replace")

    def take_device_failure(self) -> Message | None:
        """Return the first failure that a device has printed since this was last asked."""
        self._search()
        failure, self._failure = self._failure, None
        return failure

    def clear(self) -> None:
        self._file.truncate(0)
        self._searched, self._failure = 0, None

    def trim(self) -> None:
        """Keep only the end, so that a case that prints for ever fills no disk."""
        self._search()
        if self._searched > _TAIL_BYTES:
            tail, unsearched = self._tail(), self._size() - self._searched
            self._file.truncate(0)
            self._file.write(tail)
            self._searched = max(len(tail) - unsearched, 0)

    def close(self) -> None:
        self._file.close()

    def _search(self) -> None:
        size = self._size()
        for start in range(self._searched, size, _PIECE_BYTES):
            if self._failure:
                break
            piece = os.pread(self.descriptor, _PIECE_BYTES + _REPORT_BYTES, start)
            text = piece.decode(errors="replace")
            if failure := device_failure_in(text):
                self._failure = failure | {"details": shorten(text)}
        self._searched = size

    def _size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def _tail(self) -> bytes:
        return os.pread(self.descriptor, _TAIL_BYTES, max(0, self._size() - _TAIL_BYTES))
