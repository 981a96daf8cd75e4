"""The commands that measure."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ci_bench.cli import options

if TYPE_CHECKING:
    from ci_bench.check.request import Request


def check(
    base: Annotated[str, Option(metavar="REF", help="The branch that this one will merge into.")],
    paths: options.Paths = None,
    mode: Annotated[
        str | None,
        Option(metavar="auto|paired|stored", help="What head is compared with. Default: auto."),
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
        int | None, Option(metavar="N", help="How many runners share the comment. Default: 1.")
    ] = None,
    python: options.Python = None,
    setup: options.Setup = None,
    timeout: options.Timeout = None,
    budget: options.Budget = None,
    threshold: options.Threshold = None,
    explain: Annotated[
        int | None, Option(metavar="N", help="How many regressions to profile. Default: 3.")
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
    from ci_bench.cli.delivery import deliver, save_draft

    raise deliver(check(request, base, lambda draft: save_draft(draft, output)), output)


def run(
    paths: options.Paths = None,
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
    output: options.Output = None,
) -> None:
    """Measure the working tree."""
    request = _request(**locals())
    from ci_bench.check.run import Interrupted, run
    from ci_bench.cli.delivery import deliver

    try:
        result = run(request)
    except Interrupted as interrupted:
        deliver(interrupted.run, output)
        raise
    raise deliver(result, output)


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
