"""Runs `import`: stores the files as a history, keeps them as a run, or judges that run."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from ci_bench.check.check import ANCESTORS
from ci_bench.check.request import Request, find_project, guarded_request, make_request, policy_of
from ci_bench.check.run import record_runs
from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.formats.files import ForeignFile
from ci_bench.formats.foreign_run import ForeignRun, measurements_of
from ci_bench.formats.text import quoted
from ci_bench.formats.units import Directions
from ci_bench.git.repository import Repository
from ci_bench.importers.imported_history import ImportCounts, import_history
from ci_bench.judge.stored import judge_stored
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import require_writable, serialise, write_whole
from ci_bench.model.record import Caveat, name_some
from ci_bench.model.run import NO_PLACE, Run
from ci_bench.store.baseline import find_baseline
from ci_bench.store.store import open_store
from ci_bench.store.trimming import trimmed

_WHOLE_ID = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")
_ID = re.compile(r"[0-9a-f]{4,64}")


@dataclass(frozen=True)
class ImportOptions:
    """What the flags add to the files."""

    runner: str | None = None
    commit: str | None = None
    suite: str | None = None
    higher_is_better: Sequence[str] = ()
    lower_is_better: Sequence[str] = ()


def import_run(
    project: Project, files: Sequence[ForeignFile], given: ImportOptions
) -> tuple[Run, list[str]]:
    """Make one run of the files, and return it with warnings.

    The warnings that could affect a verdict also become the run's caveats.
    """
    directions = Directions(given.higher_is_better, given.lower_is_better)
    foreign_runs = [file.run(directions, given.suite) for file in files]
    measurements, caveats = measurements_of(foreign_runs)
    caveats += directions.assumption_warnings()
    warnings = [
        warning for foreign in foreign_runs for warning in foreign.warnings
    ] + directions.unused_pattern_warnings()
    commit, dirty = _commit(Repository.find(project.root), foreign_runs, given.commit, warnings)
    runner = given.runner or project.settings.runner or NO_PLACE
    times = [foreign.time for foreign in foreign_runs if foreign.time]
    run = Run(
        id="0" * 32,
        time=max(times, default=datetime.fromtimestamp(0, timezone.utc)),
        commit=commit,
        dirty=dirty,
        runner=runner.encode(errors="replace").decode(),
        fingerprints={f"{run.tool}/{NO_PLACE}": run.fingerprint for run in foreign_runs},
        measurements=measurements,
        caveats=[Caveat(kind="import", message=f"On import, {text}.") for text in caveats],
    )
    # The id is a hash, or one file recorded five times would count as five runs with no noise.
    run_id = hashlib.sha256(serialise(run)).hexdigest()[:32]
    time = run.time if times else datetime.now(timezone.utc)
    # Trimmed here as in the store, so that the names of this run match those of the stored ones.
    run = trimmed(run.model_copy(update={"id": run_id, "time": time}))
    return run, [*dict.fromkeys(caveats + warnings)]


def _commit(
    repository: Repository | None,
    foreign_runs: Sequence[ForeignRun],
    ref: str | None,
    warnings: list[str],
) -> tuple[str | None, bool]:
    """Return the commit that was measured, and whether it was dirty.

    The flag decides first, then the files, then the checkout.
    """

    def full_id(name: str) -> str | None:
        if _WHOLE_ID.fullmatch(name.lower()):
            return name.lower()
        return repository.resolve(name) if repository else None

    if ref is not None:
        if (commit := full_id(ref)) is None:
            raise UsageError(f"--commit {quoted(ref)} is no whole commit id, nor a ref known here")
        return commit, False
    written = (foreign.commit.lower() for foreign in foreign_runs if foreign.commit)
    named = {full_id(name) or name for name in written if _ID.fullmatch(name)}
    if len(named) > 1:
        listed = name_some(sorted(name[:7] for name in named))
        raise UsageError(f"the files are of different commits, {listed}; import each alone")
    if not named:
        head = full_id("HEAD")
        return head, bool(head and repository and repository.is_dirty())
    if _WHOLE_ID.fullmatch(commit := named.pop()):
        return commit, any(foreign.dirty for foreign in foreign_runs)
    warnings.append(f"its commit, {commit}, is abbreviated and unknown here; --commit sets one")
    return None, False


def check_imported(request: Request, head: Run, ref: str) -> Comparison:
    """Judge an imported run against the stored runs up to the merge base with `ref`."""
    repository = Repository.require(request.project.root)
    commit = repository.merge_base(ref)
    _require_current(repository, head)
    request, _, about_settings = guarded_request(request, commit)
    project = request.project
    with open_store(project.settings.store, project.home) as store:
        baseline = find_baseline(store, repository.ancestors(commit, ANCESTORS), head)
    tools = {measurement.backend for measurement in head.measurements}
    policy = policy_of(project.settings)
    rows, caveats = judge_stored(head, baseline, policy, lambda old: old.backend in tools)
    return Comparison(
        method="stored",
        head=head,
        base_commit=commit,
        rows=rows,
        caveats=[*about_settings, *caveats, *head.caveats],
    )


def _require_current(repository: Repository, head: Run) -> None:
    """Refuse results of another commit: a leftover file would be judged as the change."""
    checkout = repository.resolve("HEAD")
    # A pull request is checked out as a merge, and some tools name its second parent.
    if head.commit not in (checkout, *repository.head_parents()[1:]):
        raise UsageError(
            f"the results are of commit {head.commit or 'unknown':.7}, not of the checkout, "
            f"{checkout!s:.7}; if they do measure it, give --commit HEAD"
        )


@dataclass(frozen=True)
class StoredHistory:
    counts: list[ImportCounts]
    store: str


@dataclass(frozen=True)
class KeptRun:
    run: Run
    store: str | None
    """None if the run went only to the output file."""


def import_files(
    paths: Sequence[Path],
    given: ImportOptions,
    flags: Mapping[str, object],
    warn: Callable[[list[str]], None],
    *,
    unit: str | None,
    output: Path | None,
    base: str | None,
    replace: bool,
) -> StoredHistory | KeptRun | Comparison:
    """Import the files. The caller saves a comparison, if that is the result.

    `flags` holds the settings `store`, `threshold` and `runners`.
    """
    if given.runner is not None and not given.runner.strip():
        raise UsageError("--runner is empty")
    if (flags["threshold"] or flags["runners"]) and base is None:
        raise UsageError("--threshold and --runners are for judging, so they need --base")
    project = find_project({"store": flags["store"]})
    files = [ForeignFile(path, unit) for path in paths]
    if output and output.is_file() and any(map(output.samefile, paths)):
        raise UsageError(f"--output would overwrite {output}, which is being imported")
    require_writable(output)
    storing = base is None and (flags["store"] is not None or output is None)
    if storing and any(file.holds_history for file in files):
        if len(files) > 1 or output or given != ImportOptions(given.runner):
            raise UsageError(
                "a history goes into the store alone, with no flag but --unit, --runner and "
                "--replace; for its newest run, give --output without --store"
            )
        counts, warnings = import_history(project, files[0], given.runner, replace)
        warn(warnings)
        return StoredHistory(counts, project.settings.store)
    if replace:
        raise UsageError("--replace is only for a history that goes into the store")
    run, warnings = import_run(project, files, given)
    warn(warnings)
    if base is not None:
        return check_imported(make_request([], [], None, flags), run, base)
    if storing:
        record_runs(project, [("the file", run)])
    if output:
        write_whole(output, serialise(run))
    if storing and run.dirty:
        warn(["it was measured with uncommitted changes, so it is no baseline"])
    return KeptRun(run, project.settings.store if storing else None)
