"""The commands that talk to GitHub."""

from pathlib import Path
from typing import Annotated

import typer


def publish(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="What check, run or compare saved.")
    ],
    repo: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="Default: GITHUB_REPOSITORY.")
    ] = None,
    pr: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Default: the pull request that started the job."),
    ] = None,
    key: Annotated[
        str, typer.Option(metavar="NAME", help="Each key has its own comment.")
    ] = "default",
    template: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A Jinja2 template for the comment.")
    ] = None,
    expect: Annotated[
        str, typer.Option(metavar="A,B", help="Runners to name as missing if they have no file.")
    ] = "",
) -> None:
    """Post or update the pull request comment, set the commit status, and write the job summary.

    Reads GITHUB_TOKEN and GITHUB_API_URL. Exits 0 whatever the verdict.
    """
    from ci_bench.github.publisher import publish_files

    expected = [name.strip() for name in expect.split(",") if name.strip()]
    publish_files(
        files, repository=repo, pull_request=pr, key=key, template=template, expected=expected
    )


def action() -> int:
    """Run one stage of the Action. Only action.yml calls this: it is not a public interface."""
    from ci_bench.github.action.stages import run_action

    return run_action()
