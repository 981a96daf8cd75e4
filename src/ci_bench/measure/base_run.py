"""What base measured in a paired check, as a run."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ci_bench.config.project import SHARED_FILE, Project, parse_toml
from ci_bench.errors import UsageError
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.caveats import pairing_caveats, possible_helper_caveats
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.pairing import BaseSurvey
from ci_bench.measure.worker import WorkerFailure
from ci_bench.model.record import Caveat
from ci_bench.model.run import Measurement, Run

_PIN_FILES = re.compile(
    r"(requirements|constraints).*\.(txt|in)|.*\.lock|pylock.*\.toml|environment\.ya?ml|setup\.(py|cfg)"
)


def changed_pins(changed: Iterable[str], base: Path, head: Path) -> list[str]:
    """List the changed files that name the project's dependencies."""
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


@dataclass(frozen=True)
class Change:
    """How head differs from base."""

    base_commit: str
    base: Checkout
    paths: Sequence[str]
    helpers: Sequence[str]
    """The changed files, other than benchmark files, that head imported and base got from head."""
    possible_helpers: Sequence[str]
    """The changed files that are judged as library code, but could be helpers."""
    doubts: Sequence[Caveat]
    """Where it is not proven that each side ran its own code."""


def base_run(
    project: Project, change: Change, states: Sequence[CaseState], found: BaseSurvey, head: Run
) -> Run:
    base = change.base
    pins = [] if base.python else changed_pins(change.paths, base.root, project.root)
    # Where head fails too, base's error must keep its kind, so that head's counts as known.
    failing = {state.head.key for state in states if state.head.error}
    measurements = [state.base for state in states if state.base] + found.unpaired
    return Run(
        commit=change.base_commit,
        runner=head.runner,
        shard=head.shard,
        fingerprints=found.devices.saved_fingerprints,
        measurements=[
            series if series.key in failing else _with_cause(series, project, change, bool(pins))
            for series in measurements
        ],
        caveats=[
            *change.doubts,
            *pairing_caveats(states, change.helpers, pins, change.paths),
            *possible_helper_caveats(states, change.possible_helpers, project.settings.threshold),
        ],
    )


def _with_cause(
    on_base: Measurement, project: Project, change: Change, pins_changed: bool
) -> Measurement:
    """Mark a failure as `unavailable` if it comes from base's checkout and not from its code.

    Head has not fixed such a case. The new message says what base lacks.
    """
    failure = on_base.error
    if not isinstance(failure, WorkerFailure) or failure.kind != "exception":
        return on_base
    home = project.relative(project.home)
    # A path in the user's error is from the root if it was absolute, or else from the project.
    words = re.findall(r"[^\s'\"`:,()]*[/.][^\s'\"`:,()]+", failure.message)
    paths = {path for word in words for path in (word, f"{home}/{word}".removeprefix("./"))}
    lacking = sorted(
        path
        for path in paths
        if os.access(project.root / path, os.F_OK)
        and not os.access(change.base.root / path, os.F_OK)
        and not any(f"{changed}/".startswith(f"{path}/") for changed in change.paths)
    )
    if lacking:
        message = f"{lacking[0]} is not in git; a setup command can provide it"
    elif pins_changed and failure.import_failed:
        message = f"{failure.message}; setup and python can give it its own dependencies"
    else:
        return on_base
    unavailable = failure.model_copy(update={"kind": "unavailable", "message": message})
    return on_base.model_copy(update={"error": unavailable})
