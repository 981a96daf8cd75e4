"""The commands that measure."""

from typing import Annotated

from typer import Option

from ci_bench.cli import options


def check(
    base: Annotated[str, Option(metavar="REF", help="The branch that this one will merge into.")],
    paths: options.Paths = None,
    mode: Annotated[
        str | None,
        Option(metavar="auto|paired|stored", help="What head is compared with. Default: auto."),
    ] = None,
    backend: options.Backends = None,
    device_id: options.DeviceId = None,
    patterns: options.Patterns = None,
    tag: options.Tags = None,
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
    store: options.Store = None,
    output: options.Output = None,
) -> None:
    """Judge the working tree against its merge base with REF."""
    flags = _settings_among(locals())
    from ci_bench.cli.delivery import deliver
    from ci_bench.flows.check import check
    from ci_bench.flows.request import make_request
    from ci_bench.results.files import require_writable

    request = make_request(paths or [], patterns or [], shard, flags)
    require_writable(output)
    raise deliver(check(request, base), output)


def run(
    paths: options.Paths = None,
    backend: options.Backends = None,
    device_id: options.DeviceId = None,
    patterns: options.Patterns = None,
    tag: options.Tags = None,
    shard: options.Shard = None,
    runner: options.Runner = None,
    python: options.Python = None,
    setup: options.Setup = None,
    timeout: options.Timeout = None,
    budget: options.Budget = None,
    output: options.Output = None,
) -> None:
    """Measure the working tree."""
    flags = _settings_among(locals())
    from ci_bench.cli.delivery import deliver
    from ci_bench.flows.request import make_request
    from ci_bench.flows.run import run
    from ci_bench.results.files import require_writable

    request = make_request(paths or [], patterns or [], shard, flags)
    require_writable(output)
    raise deliver(run(request), output)


def _settings_among(arguments: dict[str, object]) -> dict[str, object]:
    others = ("base", "paths", "patterns", "shard", "output")
    return {name: value for name, value in arguments.items() if name not in others}
