"""The process in which one `peakmem_` case runs alone."""

import json
import resource
import sys
from pathlib import Path

from ci_bench import api
from ci_bench.worker.devices.memory import status_bytes
from ci_bench.worker.failures import describe_failure
from ci_bench.worker.kinds.asv import configuration
from ci_bench.worker.kinds.asv.discovery import cases_in
from ci_bench.worker.kinds.asv.package import Packages
from ci_bench.worker.kinds.asv.set_up import set_up
from ci_bench.worker.own_devices import seed_generators
from ci_bench.worker.parameters import Sweep
from ci_bench.worker.protocol import Message


def main(
    reply_file: str, root: str, settings: str, case_id: str, caches: str, sweep: Sweep, seed: int
) -> None:
    checkout, file = Path(root), case_id.partition("::")[0]
    reply: Message
    try:
        module = Packages().import_file(configuration.read(Path(settings)), checkout / file)
        case = cases_in(module, checkout, file, sweep)[case_id]
        seed_generators(seed)
        with set_up(case, Path(caches), lambda seconds: None) as ready:
            ready.call()
            reply = {"bytes": _peak_bytes()}
    except api.Skipped as skipped:
        reply = {"skipped": str(skipped)}
    except Exception as error:
        reply = {"failure": describe_failure(error, checkout)}
    Path(reply_file).write_text(json.dumps(reply))


def _peak_bytes() -> int:
    if sys.platform == "linux":  # There, getrusage would count the parent's peak too.
        return status_bytes("VmHWM")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
