"""The commands that bring history into the store, and thin it."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ci_bench.cli import options


def import_file(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="github-action-benchmark's data.js, or CSV with the columns commit, time and "
            "one for each benchmark.",
        ),
    ],
    store: options.Store = None,
    unit: Annotated[
        str | None,
        Option("--unit", metavar="UNIT", help="Of a CSV: ns, iter/sec, bytes... Default: seconds."),
    ] = None,
    runner: Annotated[
        str | None, Option(metavar="NAME", help="The machine that the history comes from.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="First drop what was imported for that runner.")
    ] = False,
) -> None:
    """Add another tool's history to the store."""
    from ci_bench.flows.importing import import_history
    from ci_bench.flows.request import find_project

    project = find_project({"store": store})
    tallies, warnings = import_history(project, file, unit, runner, replace)
    for warning in warnings:
        _say(f"Warning: {warning}.")
    for tally in tallies:
        known = f"; {tally.known} were there already" if tally.known else ""
        removed = f", in place of {tally.removed}" if tally.removed else ""
        where = project.settings.store
        _say(f"Imported {tally.added} run(s) as runner {tally.runner} into {where}{removed}{known}")


def prune(
    store: options.Store = None,
    keep_days: Annotated[
        int, Option(metavar="N", min=0, max=36_500, help="Keep all raw samples this long.")
    ] = 90,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the files that would go, and change nothing.")
    ] = False,
) -> None:
    """Thin old raw samples, and keep every summary.

    Of older runs, each runner's first commit in a month keeps its raw samples. A branch is
    replaced by one commit, since its history would keep the files.
    """
    from ci_bench.flows.pruning import prune
    from ci_bench.flows.request import find_project
    from ci_bench.history.store import is_branch

    project = find_project({"store": store})
    pruning, where = prune(project, keep_days, dry_run), project.settings.store
    for caveat in pruning.caveats:
        _say(f"Warning: {caveat.message} Its raw samples stay.")
    if dry_run:
        sys.stdout.writelines(f"{path}\n" for path in pruning.paths)
    verb, count = "Would remove" if dry_run else "Removed", len(pruning.paths)
    _say(f"{verb} the raw samples of {count} of {count + pruning.kept} run(s) in {where}")
    if count and is_branch(where) and not dry_run:
        _say("The branch is now one commit. The space is freed when its host collects garbage.")


def _say(line: str) -> None:
    from ci_bench.report.printable import one_line

    print(one_line(line), file=sys.stderr)
