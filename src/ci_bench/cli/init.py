"""The command that sets a repository up."""

from typing import Annotated

import typer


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
