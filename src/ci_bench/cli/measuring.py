"""The commands that measure."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from ci_bench.cli import options
from ci_bench.cli.output import deliver, save_draft

if TYPE_CHECKING:
    from ci_bench.check.request import Request
    from ci_bench.model.comparison import Comparison
    from ci_bench.model.run import Run


def check(
    base: Annotated[str, Option(metavar="REF", help="The branch that this one will merge into.")],
    paths: options.Paths = None,
    command: options.Commands = None,
    mode: Annotated[
        str | None,
        Option(metavar="auto|paired|stored", help="What head is compared with. Default: auto."),
    ] = None,
    all: Annotated[
        bool | None, Option("--all", help="Measure in full even what the change does not reach.")
    ] = None,
    suite: options.Suite = None,
    size: options.Size = None,
    params: options.Params = None,
    backend: options.Backends = None,
    device_id: options.DeviceId = None,
    patterns: options.Patterns = None,
    tag: options.Tags = None,
    exclude: options.Exclude = None,
    pytest_args: options.PytestArgs = None,
    shard: options.Shard = None,
    runner: options.Runner = None,
    runners: Annotated[
        int | None,
        Option(
            metavar="N",
            parser=options.whole_number,
            help="How many runners share the comment. Default: 1.",
        ),
    ] = None,
    python: options.Python = None,
    setup: options.Setup = None,
    timeout: options.Timeout = None,
    budget: options.Budget = None,
    threshold: options.Threshold = None,
    clock: options.Clock = None,
    l2: options.L2 = None,
    explain: Annotated[
        int | None,
        Option(
            metavar="N",
            parser=options.whole_number,
            help="How many regressions to profile. Default: 3.",
        ),
    ] = None,
    traces: Annotated[
        str | None, Option(metavar="FOLDER", help="Save their profiles there, for Perfetto.")
    ] = None,
    store: options.Store = None,
    output: options.Output = None,
) -> None:
    """Judge the working tree against its merge base with REF."""
    request = _request(**locals())
    from ci_bench.check.check import check

    raise _deliver_even_in_part(
        lambda: check(request, base, lambda draft: save_draft(draft, output)), output
    )


def run(
    paths: options.Paths = None,
    command: options.Commands = None,
    suite: options.Suite = None,
    size: options.Size = None,
    params: options.Params = None,
    backend: options.Backends = None,
    device_id: options.DeviceId = None,
    patterns: options.Patterns = None,
    tag: options.Tags = None,
    exclude: options.Exclude = None,
    pytest_args: options.PytestArgs = None,
    shard: options.Shard = None,
    runner: options.Runner = None,
    python: options.Python = None,
    setup: options.Setup = None,
    timeout: options.Timeout = None,
    budget: options.Budget = None,
    l2: options.L2 = None,
    output: options.Output = None,
) -> None:
    """Measure the working tree."""
    request = _request(**locals())
    from ci_bench.check.run import run

    raise _deliver_even_in_part(lambda: run(request), output)


def _deliver_even_in_part(measure: "Callable[[], Run | Comparison]", output: Path | None) -> Exit:
    from ci_bench.measure.session import Interrupted

    try:
        return deliver(measure(), output)
    except Interrupted as interrupted:
        deliver(interrupted.result, output)
        raise


def _request(
    paths: list[Path] | None,
    patterns: list[str] | None,
    shard: str | None,
    params: list[str] | None,
    suite: str | None,
    size: str | None,
    output: Path | None,
    base: str | None = None,
    **settings: object,
) -> "Request":
    """Takes all the arguments of a command. Those that it does not name are settings."""
    from ci_bench.check.request import make_request
    from ci_bench.model.files import require_writable

    request = make_request(
        paths or [], patterns or [], shard, settings, params=params or [], suite=suite, size=size
    )
    require_writable(output)
    return request


def bisect(
    good: Annotated[str, Option(metavar="REF", help="A commit from before the slowdown.")],
    bad: Annotated[str, Option(metavar="REF", help="A later one that is slower.")],
    paths: options.Paths = None,
    command: options.Commands = None,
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
    l2: options.L2 = None,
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
