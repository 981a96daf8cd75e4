"""The command that finds the commit behind a slowdown."""

import sys
from typing import Annotated, Literal

from typer import Exit, Option

from ci_bench.cli import options


def bisect(
    good: Annotated[str, Option(metavar="REF", help="A commit from before the slowdown.")],
    bad: Annotated[str, Option(metavar="REF", help="A later one that is slower.")],
    paths: options.Paths = None,
    patterns: options.Patterns = None,
    tag: options.Tags = None,
    exclude: options.Exclude = None,
    pytest_args: options.PytestArgs = None,
    params: options.Params = None,
    backend: options.Backends = None,
    device_id: options.DeviceId = None,
    runner: options.Runner = None,
    python: options.Python = None,
    setup: options.Setup = None,
    timeout: options.Timeout = None,
    budget: Annotated[
        float | None,
        Option(metavar="SECONDS", help="For each comparison of two commits. Default: 1200."),
    ] = None,
    threshold: options.Threshold = None,
    form: Annotated[Literal["terminal", "markdown", "json"], Option("--format")] = "terminal",
) -> None:
    """Find the commit that made a case slower."""
    others = ("good", "bad", "paths", "patterns", "params", "form", "others")
    flags = {name: value for name, value in locals().items() if name not in others}
    from ci_bench.bisect.command import bisect
    from ci_bench.bisect.report import (
        print_bisection,
        render_bisection_json,
        render_bisection_markdown,
    )
    from ci_bench.check.request import make_request

    request = make_request(paths or [], patterns or [], None, flags, params=params or [])
    found = bisect(request, good, bad)
    if form == "terminal":
        print_bisection(found, sys.stdout)
    else:
        print(render_bisection_json(found) if form == "json" else render_bisection_markdown(found))
    raise Exit(found.status)
