"""The commands that get a repository and a runner ready."""

from typing import Annotated

import typer

from ci_bench.cli import options
from ci_bench.errors import UsageError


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
            help="The Action, for the workflow or in place of its placeholder. Default: this "
            "version, where it came from.",
        ),
    ] = None,
    default_branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: that of origin.")
    ] = None,
    forks: Annotated[
        bool, typer.Option("--forks", help="Also comment on the pull requests of forks.")
    ] = False,
    watch: Annotated[
        bool,
        typer.Option(
            "--watch", help="Publish at the deadline if a runner is late. This is billed."
        ),
    ] = False,
    nightly: Annotated[
        bool, typer.Option("--nightly", help="Also record a baseline every night.")
    ] = False,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Put the dashboard on GitHub Pages.")
    ] = False,
    bisect: Annotated[
        bool, typer.Option("--bisect", help="Add a workflow that bisects on a runner.")
    ] = False,
) -> None:
    """Set this repository up: settings, a benchmark and one workflow.

    It overwrites nothing. In a repository of several projects, run it in the folder of each.
    """
    extras = [name for name, value in locals().items() if value is True]
    from ci_bench.setup.init.command import initialise

    print(initialise(fleet or [], uses, default_branch, extras))


def doctor(
    backend: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Only these backends, which must work. Default: all."),
    ] = None,
    device_id: options.DeviceId = None,
    python: options.Python = None,
    threshold: options.Threshold = None,
    github: Annotated[
        bool,
        typer.Option(
            "--github",
            help="Test the workflow and the repository on GitHub instead. Reads GITHUB_TOKEN.",
        ),
    ] = False,
) -> None:
    """Test this machine: which backends work, and how well they can be timed."""
    flags = dict(locals())
    if flags.pop("github"):
        if given := [name for name, value in flags.items() if value is not None]:
            flag = given[0].replace("_", "-")
            raise UsageError(f"--github tests no machine, so it takes no --{flag}")
        from ci_bench.github.doctor.command import check_github

        text, status = check_github()
        print(text)
        raise typer.Exit(status)
    from ci_bench.check.request import find_project
    from ci_bench.setup.doctor.diagnosis import render_diagnosis
    from ci_bench.setup.doctor.examination import examine

    diagnosis = examine(find_project(flags))
    print(render_diagnosis(diagnosis))
    raise typer.Exit(diagnosis.status)
