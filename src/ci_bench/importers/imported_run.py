"""`import`: make a run of other tools' results."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.importers.directions import Directions
from ci_bench.importers.files import ForeignFile
from ci_bench.importers.foreign_run import ForeignRun
from ci_bench.importers.measurements import measurements_of
from ci_bench.importers.refusal import quoted
from ci_bench.importers.rows import NO_PLACE
from ci_bench.model.files import serialise
from ci_bench.model.record import Caveat, name_some
from ci_bench.model.run import Fingerprint, Run

_WHOLE_ID = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")
_ID = re.compile(r"[0-9a-f]{4,64}")


@dataclass(frozen=True)
class Choices:
    """What the flags add to the files."""

    runner: str | None = None
    commit: str | None = None
    suite: str | None = None
    higher_is_better: Sequence[str] = ()
    lower_is_better: Sequence[str] = ()


def import_run(
    project: Project, files: Sequence[ForeignFile], choices: Choices
) -> tuple[Run, list[str]]:
    """And warnings. Those that bear on a verdict are its caveats too."""
    directions = Directions(choices.higher_is_better, choices.lower_is_better)
    found = [file.run(directions, choices.suite) for file in files]
    measurements, doubts = measurements_of(found)
    doubts += directions.assumptions()
    warnings = [warning for one in found for warning in one.warnings] + directions.idle_patterns()
    commit, dirty = _commit(Repository.find(project.root), found, choices.commit, warnings)
    runner = choices.runner or project.settings.runner or NO_PLACE
    times = [one.time for one in found if one.time]
    run = Run(
        id="0" * 32,
        time=max(times, default=datetime.fromtimestamp(0, timezone.utc)),
        commit=commit,
        dirty=dirty,
        runner=runner.encode(errors="replace").decode(),
        fingerprints=_fingerprints(found),
        measurements=measurements,
        caveats=[Caveat(kind="import", message=f"On import, {doubt}.") for doubt in doubts],
    )
    # Recorded five times, one file would otherwise pass for five runs with no noise at all.
    run_id = hashlib.sha256(serialise(run)).hexdigest()[:32]
    time = run.time if times else datetime.now(timezone.utc)
    return run.model_copy(update={"id": run_id, "time": time}), [*dict.fromkeys(doubts + warnings)]


def _fingerprints(found: Sequence[ForeignRun]) -> dict[str, Fingerprint]:
    return {f"{one.tool}/{NO_PLACE}": one.fingerprint for one in found}


def _commit(
    repository: Repository | None, found: Sequence[ForeignRun], ref: str | None, warnings: list[str]
) -> tuple[str | None, bool]:
    """And whether it was dirty: as the flag says, or else the files, or else the checkout."""

    def whole(name: str) -> str | None:
        if _WHOLE_ID.fullmatch(name.lower()):
            return name.lower()
        return repository.resolve(name) if repository else None

    if ref is not None:
        if (commit := whole(ref)) is None:
            raise UsageError(f"--commit {quoted(ref)} is no whole commit id, nor a ref known here")
        return commit, False
    written = (one.commit.lower() for one in found if one.commit)
    named = {whole(name) or name for name in written if _ID.fullmatch(name)}
    if len(named) > 1:
        listed = name_some(sorted(name[:7] for name in named))
        raise UsageError(f"the files are of different commits, {listed}; import each alone")
    if not named:
        head = whole("HEAD")
        return head, bool(head and repository and repository.is_dirty())
    if _WHOLE_ID.fullmatch(commit := named.pop()):
        return commit, any(one.dirty for one in found)
    warnings.append(f"its commit, {commit}, is abbreviated and unknown here; --commit sets one")
    return None, False
