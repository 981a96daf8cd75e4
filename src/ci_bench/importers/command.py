"""`import`: whether the files are stored as a history, kept as a run, or judged."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_bench.check.request import find_project, make_request
from ci_bench.check.run import record_runs
from ci_bench.errors import UsageError
from ci_bench.importers.files import ForeignFile
from ci_bench.importers.imported_check import check_imported
from ci_bench.importers.imported_history import Tally, import_history
from ci_bench.importers.imported_run import Choices, import_run
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import require_writable, serialise, write_whole
from ci_bench.model.run import Run


@dataclass(frozen=True)
class StoredHistory:
    tallies: list[Tally]
    store: str


@dataclass(frozen=True)
class KeptRun:
    run: Run
    store: str | None
    """None where it went only to the output file."""


def import_files(
    paths: Sequence[Path],
    choices: Choices,
    flags: Mapping[str, object],
    warn: Callable[[list[str]], None],
    *,
    unit: str | None,
    output: Path | None,
    base: str | None,
    replace: bool,
) -> StoredHistory | KeptRun | Comparison:
    """`flags` are `store`, `threshold` and `runners`. A comparison is the caller's to save."""
    if choices.runner is not None and not choices.runner.strip():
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
        if len(files) > 1 or output or choices != Choices(choices.runner):
            raise UsageError(
                "a history goes into the store alone, with no flag but --unit, --runner and "
                "--replace; for its newest run, give --output without --store"
            )
        tallies, warnings = import_history(project, files[0], choices.runner, replace)
        warn(warnings)
        return StoredHistory(tallies, project.settings.store)
    if replace:
        raise UsageError("--replace is only for a history that goes into the store")
    run, warnings = import_run(project, files, choices)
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
