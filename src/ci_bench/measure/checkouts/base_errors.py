"""Failures of base that come from its checkout, not its code. Head has not "fixed" those."""

import os
import re
from collections.abc import Collection

from ci_bench.measure.processes.side import Side
from ci_bench.model.run import Measurement


def excuse(
    on_base: Measurement, base: Side, head: Side, changed: Collection[str], pins_changed: bool
) -> Measurement:
    """Such a failure becomes `unavailable`, with what to do about it."""
    failure = on_base.error
    if failure is None or failure.kind != "exception":
        return on_base
    home = head.project.relative(head.project.home)
    # Relative to the root where it was absolute, and else to the folder that workers run in.
    words = re.findall(r"[^\s'\"`:,()]*[/.][^\s'\"`:,()]+", failure.message)
    paths = {path for word in words for path in (word, f"{home}/{word}".removeprefix("./"))}
    lacking = sorted(
        path
        for path in paths
        if os.access(head.root / path, os.F_OK)
        and not os.access(base.root / path, os.F_OK)
        and not any(f"{one}/".startswith(f"{path}/") for one in changed)
    )
    if lacking:
        message = f"{lacking[0]} is not in git; a setup command can provide it"
    elif pins_changed and failure.message.startswith(("ModuleNotFoundError", "ImportError")):
        message = f"{failure.message}; setup and python can give it its own dependencies"
    else:
        return on_base
    excused = failure.model_copy(update={"kind": "unavailable", "message": message})
    return on_base.model_copy(update={"error": excused})
