"""The command that reads other tools' files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ci_bench.cli import options
from ci_bench.cli.messages import say, warn
from ci_bench.errors import UsageError

if TYPE_CHECKING:
    from ci_bench.config.project import Project
    from ci_bench.importers.files import ForeignFile
    from ci_bench.results.run import Run

_Direction = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="For a unit, counter or benchmark; * is a wildcard. Repeatable."),
]


def import_file(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="Results of pytest-benchmark, Google Benchmark, hyperfine, pyperf, asv or "
            "github-action-benchmark, which make one run. Or a history: a data.js, or CSV with the "
            "columns commit, time and one for each benchmark.",
        ),
    ],
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Save the run; of a history, the newest.")
    ] = None,
    store: options.Store = None,
    base: Annotated[
        str | None,
        Option(metavar="REF", help="Judge the run against the stored runs up to this merge base."),
    ] = None,
    threshold: options.Threshold = None,
    runners: Annotated[
        int | None, Option(metavar="N", help="With --base: how many checks share the comment.")
    ] = None,
    runner: Annotated[
        str | None, Option(metavar="NAME", help="The machine that the file comes from.")
    ] = None,
    commit: Annotated[
        str | None,
        Option(metavar="REF", help="What was measured. Default: as the file says, or else HEAD."),
    ] = None,
    higher_is_better: _Direction = None,
    lower_is_better: _Direction = None,
    suite: Annotated[
        str | None, Option(metavar="NAME", help="Only this suite of a data.js.")
    ] = None,
    unit: Annotated[
        str | None,
        Option("--unit", metavar="UNIT", help="Of a CSV: ns, iter/sec, bytes... Default: seconds."),
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="First drop the history that was imported for that runner.")
    ] = False,
) -> None:
    """Read another tool's results or history.

    They go into the store, unless there is --base, or --output without --store.
    """
    from ci_bench.flows.imported_run import Choices, import_run
    from ci_bench.flows.request import find_project
    from ci_bench.importers.files import ForeignFile
    from ci_bench.results.disk import require_writable

    if runner is not None and not runner.strip():
        raise UsageError("--runner is empty")
    if (threshold or runners) and base is None:
        raise UsageError("--threshold and --runners are for judging, so they need --base")
    project = find_project({"store": store})
    files = [ForeignFile(path, unit) for path in paths]
    if output and output.is_file() and any(map(output.samefile, paths)):
        raise UsageError(f"--output would overwrite {output}, which is being imported")
    require_writable(output)
    choices = Choices(runner, commit, suite, higher_is_better or (), lower_is_better or ())
    storing = base is None and (store is not None or output is None)
    if storing and any(file.holds_history for file in files):
        if len(files) > 1 or output or choices != Choices(runner):
            raise UsageError(
                "a history goes into the store alone, with no flag but --unit, --runner and "
                "--replace; for its newest run, give --output without --store"
            )
        _store_history(project, files[0], runner, replace)
        return
    if replace:
        raise UsageError("--replace is only for a history that goes into the store")
    run, warnings = import_run(project, files, choices)
    warn(warnings)
    if base is None:
        _keep(project, run, output, storing=storing)
    else:
        _judge(run, base, {"store": store, "threshold": threshold, "runners": runners}, output)


def _store_history(
    project: "Project", file: "ForeignFile", runner: str | None, replace: bool
) -> None:
    from ci_bench.flows.imported_history import import_history

    tallies, warnings = import_history(project, file, runner, replace)
    warn(warnings)
    for tally in tallies:
        known = f"; {tally.known} were there already" if tally.known else ""
        removed = f", in place of {tally.removed}" if tally.removed else ""
        where = project.settings.store
        say(f"Imported {tally.added} run(s) as runner {tally.runner} into {where}{removed}{known}")


def _keep(project: "Project", run: "Run", output: Path | None, *, storing: bool) -> None:
    from ci_bench.flows.saved import record_runs
    from ci_bench.report.wording import counted
    from ci_bench.results.disk import write_whole
    from ci_bench.results.files import serialise
    from ci_bench.results.wording import name_some

    if storing:
        record_runs(project, [("the file", run)])
    if output:
        write_whole(output, serialise(run))
    cases = counted(len(run.measurements), "case")
    tools = name_some(one.backend for one in run.measurements)
    failed = sum(one.error is not None for one in run.measurements)
    at = f" at {run.commit:.7}" if run.commit else ""
    places = [str(output)] * bool(output) + [project.settings.store] * storing
    say(
        f"Imported {cases} of {tools}{f' ({failed} failed)' * bool(failed)} as runner "
        f"{run.runner}{at} into {' and '.join(places)}"
    )
    if storing and run.dirty:
        warn(["it was measured with uncommitted changes, so it is no baseline"])


def _judge(run: "Run", base: str, flags: dict[str, object], output: Path | None) -> None:
    from ci_bench.cli.delivery import deliver
    from ci_bench.flows.imported_check import check_imported
    from ci_bench.flows.request import make_request

    raise deliver(check_imported(make_request([], [], None, flags), run, base), output)
