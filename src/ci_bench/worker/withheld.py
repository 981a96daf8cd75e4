"""Noticing that a benchmark looks for an environment variable which it was not given."""

import contextlib
import json
import os
from pathlib import Path

WATCH_VARIABLE = "CI_BENCH_WITHHELD"
"""It holds, in JSON, a file and the names whose look-ups are written to that file."""


class _Watched(dict[bytes, bytes]):
    """The table behind `os.environ`. Only a look-up that fails runs any code of ours."""

    file: Path
    names: set[bytes]

    def __missing__(self, name: bytes) -> bytes:
        if name in self.names:
            self.names.remove(name)
            with contextlib.suppress(OSError), self.file.open("ab") as log:
                log.write(name + b"\n")
        raise KeyError(name)


def watch_look_ups() -> None:
    if described := os.environ.get(WATCH_VARIABLE):
        file, names = json.loads(described)
        table = _Watched(os.environb)
        table.file, table.names = Path(file), set(map(os.fsencode, names))
        for view in (os.environ, os.environb):
            vars(view)["_data"] = table
