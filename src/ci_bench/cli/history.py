"""The `history` command."""

import sys
from typing import Annotated, Literal

from typer import Option

from ci_bench.cli import options


def history(
    store: options.Store = None,
    patterns: options.Patterns = None,
    backend: Annotated[list[str] | None, Option(metavar="A,B", help="Only these backends.")] = None,
    runner: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this runner. Repeatable.")
    ] = None,
    form: Annotated[Literal["terminal", "markdown", "json"], Option("--format")] = "terminal",
) -> None:
    """List when each case changed, and in which commit."""
    from ci_bench.check.request import find_project
    from ci_bench.history.command import Filters, load_history
    from ci_bench.history.report import print_history, render_history_json, render_history_markdown
    from ci_bench.report.wording import one_line

    backends = [name.strip() for given in backend or () for name in given.split(",")]
    filters = Filters(patterns or (), backends, runner or ())
    found = load_history(find_project({"store": store}), filters)
    if form == "terminal":
        print_history(found, sys.stdout)
    elif form == "json":
        print(render_history_json(found), end="")
    else:
        print(render_history_markdown(found.groups), end="")
    sys.stdout.flush()
    for caveat in found.caveats:
        print(f"ci-bench: {one_line(caveat.message)}", file=sys.stderr)
