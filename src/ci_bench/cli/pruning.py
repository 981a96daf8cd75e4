"""The command that thins the store."""

import sys
from typing import Annotated

from typer import Option

from ci_bench.cli import options
from ci_bench.cli.messages import say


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
    from ci_bench.check.request import find_project
    from ci_bench.store.pruning import prune
    from ci_bench.store.store import is_branch

    project = find_project({"store": store})
    pruning, where = prune(project, keep_days, dry_run), project.settings.store
    for caveat in pruning.caveats:
        say(f"Warning: {caveat.message} The raw samples stay.")
    if dry_run:
        sys.stdout.writelines(f"{path}\n" for path in pruning.paths)
    verb, count = "Would remove" if dry_run else "Removed", len(pruning.paths)
    say(f"{verb} the raw samples of {count} of {count + pruning.kept} run(s) in {where}")
    if count and is_branch(where) and not dry_run:
        say("The branch is now one commit. The space is freed when its host collects garbage.")
