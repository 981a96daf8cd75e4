"""The commands that get a repository and a runner ready."""

from typing import Annotated

import typer

from ci_bench.cli import options


def init(
    fleet: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Where pull requests are measured: hosted (GitHub's CPUs), or your own cuda and "
            "mac runners. Default: hosted.",
        ),
    ] = None,
    uses: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/REPO@REF",
            help="The Action, for the workflows. Default: this version, where it came from.",
        ),
    ] = None,
    default_branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: that of origin.")
    ] = None,
) -> None:
    """Set this repository up: settings, a benchmark and workflows.

    It overwrites nothing. In a repository of several projects, run it in the folder of each.
    """
    from ci_bench.setup.init.command import initialise

    print(initialise(fleet or [], uses, default_branch))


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
