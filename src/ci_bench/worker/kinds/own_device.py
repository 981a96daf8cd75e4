"""What the kinds share whose cases choose their device, and are run once to find it out."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ci_bench import api
from ci_bench.worker.backends import backend_for_locating
from ci_bench.worker.own_devices import DeviceUse
from ci_bench.worker.protocol import Located, OpenBackend
from ci_bench.worker.source_hash import digest

if TYPE_CHECKING:
    from ci_bench.worker.server import Server


def located(server: "Server", use: DeviceUse, run: Callable[[], object]) -> Located:
    """Answer `LocateCase`. `run` sets the case up, and makes its call through `use.observe`."""
    server.open_backend(OpenBackend(*backend_for_locating(), 0, watch_other_devices=True))
    use.begin()
    failed = False
    try:
        server.begin_case()
        try:
            run()
        finally:
            server.end_case()
    except api.Skipped:
        use.backend = None
    except (Exception, SystemExit):
        failed = True  # Measuring meets the error again, and reports it.
    return {
        "target": (use.backend, use.framework) if use.backend and use.framework else None,
        "failed": failed,
        "unsure": use.unsure,
        "changed_settings": server.changed_settings,
        "caveat": None,
    }


class Notes:
    """What those runs have shown of each case, for all the later workers of every side.

    Both sides must time a case in the same way, so no worker may decide that for itself.
    """

    def __init__(self, scratch: Path) -> None:
        self._folder = scratch / "notes"
        self._folder.mkdir(exist_ok=True)

    def add(self, case_id: str, note: str) -> None:
        self._file(case_id, note).touch()

    def has(self, case_id: str, note: str) -> bool:
        return self._file(case_id, note).exists()

    def _file(self, case_id: str, note: str) -> Path:
        return self._folder / f"{digest([case_id])} {note}"
