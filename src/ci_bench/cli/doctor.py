"""The command that tests a runner."""

from typing import Annotated

import typer

from ci_bench.cli import options


def doctor(
    backend: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Only these backends, which must work. Default: all."),
    ] = None,
    device_id: options.DeviceId = None,
    python: options.Python = None,
    threshold: options.Threshold = None,
) -> None:
    """Test this machine: which backends work, and how well they can be timed."""
    flags = dict(locals())
    from ci_bench.check.request import find_project
    from ci_bench.setup.doctor.diagnosis import render_diagnosis
    from ci_bench.setup.doctor.examination import examine

    diagnosis = examine(find_project(flags))
    print(render_diagnosis(diagnosis))
    raise typer.Exit(diagnosis.status)
