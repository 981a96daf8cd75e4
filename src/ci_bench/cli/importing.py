"""The command that reads other tools' files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ci_bench.cli import options
from ci_bench.cli.output import deliver, say, warn

if TYPE_CHECKING:
    from ci_bench.importers.command import KeptRun, StoredHistory

_Direction = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="For a unit, counter or benchmark; * is a wildcard. Repeatable."),
]


def import_file(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="Results of pytest-benchmark, Google Benchmark, nvbench, Triton, vllm bench, "
            "hyperfine, pyperf, asv or github-action-benchmark, or JSON of names and numbers, "
            "which make one run. Or a history: a data.js, or CSV with the columns commit, time "
            "and one for each benchmark.",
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
        int | None,
        Option(
            metavar="N",
            parser=options.whole_number,
            help="With --base: how many checks share the comment.",
        ),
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
        Option(
            "--unit",
            metavar="UNIT",
            help="For numbers that have none: ms, GB/s, bytes...",
        ),
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="First drop the history that was imported for that runner.")
    ] = False,
) -> None:
    """Read another tool's results or history.

    They go into the store, unless there is --base, or --output without --store.
    """
    from ci_bench.importers.command import ImportOptions, KeptRun, StoredHistory, import_files

    given = ImportOptions(runner, commit, suite, higher_is_better or (), lower_is_better or ())
    flags = {"store": store, "threshold": threshold, "runners": runners}
    result = import_files(
        paths, given, flags, warn, unit=unit, output=output, base=base, replace=replace
    )
    if isinstance(result, StoredHistory):
        _print_history(result)
    elif isinstance(result, KeptRun):
        _print_run(result, output)
    else:
        raise deliver(result, output)


def _print_history(history: "StoredHistory") -> None:
    for count in history.counts:
        known = f"; {count.known} were there already" if count.known else ""
        removed = f", in place of {count.removed}" if count.removed else ""
        where = history.store
        say(f"Imported {count.added} run(s) as runner {count.runner} into {where}{removed}{known}")


def _print_run(kept: "KeptRun", output: Path | None) -> None:
    from ci_bench.model.record import name_some
    from ci_bench.report.wording import counted

    run = kept.run
    cases = counted(len(run.measurements), "case")
    tools = name_some(measurement.backend for measurement in run.measurements)
    failed = sum(measurement.error is not None for measurement in run.measurements)
    at = f" at {run.commit:.7}" if run.commit else ""
    places = [str(place) for place in (output, kept.store) if place]
    say(
        f"Imported {cases} of {tools}{f' ({failed} failed)' * bool(failed)} as runner "
        f"{run.runner}{at} into {' and '.join(places)}"
    )
