"""The JSON-lines file of a run. Each line has a `kind`: machine, calibration or trial."""

import json
import sys
from pathlib import Path
from typing import Any

Entry = dict[str, Any]


def read_entries(path: Path) -> list[Entry]:
    entries = []
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        try:
            entry = json.loads(line)
        except json.JSONDecodeError:
            entry = None
        if isinstance(entry, dict) and "kind" in entry:
            entries.append(entry)
        else:
            print(f"{path}:{number}: not a whole entry, so it is left out", file=sys.stderr)
    return entries


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self.entries = read_entries(path)
        # A run that was killed may have left half a line.
        self._separator = "" if path.read_bytes()[-1:] in (b"", b"\n") else "\n"

    def has(self, key: Entry) -> bool:
        return any(key.items() <= entry.items() for entry in self.entries)

    def append(self, entry: Entry) -> None:
        with self.path.open("a") as file:
            file.write(f"{self._separator}{json.dumps(entry)}\n")
        self._separator = ""
        self.entries.append(entry)
