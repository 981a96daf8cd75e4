"""What base measured in a paired check, as a run."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ci_bench.config.project import SHARED_FILE, parse_toml
from ci_bench.errors import UsageError
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.caveats import doubtful_helper_caveats, pairing_caveats
from ci_bench.measure.pairing import BaseSurvey
from ci_bench.measure.pool import Side
from ci_bench.model.run import Measurement, Run

_PIN_FILES = re.compile(
    r"(requirements|constraints).*\.(txt|in)|.*\.lock|pylock.*\.toml|environment\.ya?ml|setup\.(py|cfg)"
)


def changed_pins(changed: Iterable[str], base: Path, head: Path) -> list[str]:
    """Those of the `changed` paths that name dependencies."""
    return [
        path
        for path in changed
        if _PIN_FILES.fullmatch(name := PurePosixPath(path).name)
        or (name == SHARED_FILE and _declared(base / path) != _declared(head / path))
    ]


def _declared(pyproject: Path) -> dict[str, object]:
    try:
        document = parse_toml(SHARED_FILE, pyproject.read_bytes()) or {}
        tables = [document, document.get("project", {}), document.get("tool", {}).get("poetry", {})]
        return {key: value for one in tables for key, value in one.items() if "dependenc" in key}
    except (OSError, UsageError, AttributeError):
        return {}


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


@dataclass(frozen=True)
class Change:
    base_commit: str
    paths: Sequence[str]
    helpers: Sequence[str]
    """Those, other than benchmark files, that head imported and base got from head."""
    doubtful: Sequence[str]
    """Those that are judged, but could be helpers."""


def base_run(
    trials: Sequence[CaseState],
    found: BaseSurvey,
    base: Side,
    head: Side,
    change: Change,
    head_run: Run,
) -> Run:
    one_environment = base.interpreter is head.interpreter
    pins = changed_pins(change.paths, base.root, head.root) if one_environment else []
    # Where head fails too, base's error must keep its kind, to make head's known.
    failing = {trial.head.key for trial in trials if trial.head.error}
    measurements = [trial.base for trial in trials if trial.base] + found.unpaired
    return Run(
        commit=change.base_commit,
        runner=head_run.runner,
        shard=head_run.shard,
        fingerprints=found.devices.fingerprints,
        measurements=[
            one if one.key in failing else excuse(one, base, head, change.paths, bool(pins))
            for one in measurements
        ],
        caveats=[
            *pairing_caveats(trials, change.helpers, pins, change.paths),
            *doubtful_helper_caveats(trials, change.doubtful, head.project.settings.threshold),
        ],
    )
