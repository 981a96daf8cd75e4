"""The command that turns the store into a static site."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from ci_bench.cli import options


def dashboard(
    output: Annotated[Path, Option(metavar="DIR", help="The folder for the site.")],
    store: options.Store = None,
    repo_url: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="For links to commits. Default: the workflow's repository, or else origin.",
        ),
    ] = None,
) -> None:
    """Write the store's history as a static site."""
    from ci_bench.check.request import find_project
    from ci_bench.github.job import Job
    from ci_bench.history.dashboard.site import build_dashboard
    from ci_bench.report.wording import counted, one_line

    project = find_project({"store": store})
    workflow_url = None if repo_url else Job.from_environment().repository_url
    history, index = build_dashboard(project, output, repo_url, workflow_url)
    cases = {timeline.case.id for timeline in history.timelines}
    content = f"{counted(len(cases), 'case')} over {counted(len(history.commits), 'commit')}"
    for line in [*(caveat.message for caveat in history.caveats), f"Wrote {index}: {content}"]:
        print(one_line(line), file=sys.stderr)
