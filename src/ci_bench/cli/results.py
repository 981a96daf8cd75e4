"""The commands that work on saved results and on the store."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ci_bench.cli import options
from ci_bench.cli.output import deliver, say


def record(files: options.Files, store: options.Store = None) -> None:
    """Add runs to the store."""
    from ci_bench.check.request import find_project
    from ci_bench.check.run import record

    project = find_project({"store": store})
    for run in record(project, files):
        dirty = "; it had uncommitted changes, so it is no baseline" if run.dirty else ""
        where = project.settings.store
        print(f"Recorded {run.commit!s:.7} on {run.runner} in {where}{dirty}", file=sys.stderr)


def compare(
    base_file: Annotated[Path, Argument(metavar="BASE_FILE")],
    head_file: Annotated[Path, Argument(metavar="HEAD_FILE")],
    threshold: options.Threshold = None,
    clock: options.Clock = None,
    output: options.Output = None,
) -> None:
    """Judge two saved runs."""
    from ci_bench.check.request import find_project
    from ci_bench.check.run import compare

    project = find_project({"threshold": threshold, "clock": clock})
    raise deliver(compare(project, base_file, head_file), output)


def report(
    files: options.Files,
    form: Annotated[
        Literal["terminal", "markdown", "json", "csv", "html"], Option("--format")
    ] = "terminal",
    template: Annotated[
        str | None, Option(metavar="FILE", help="A Jinja2 template for Markdown.")
    ] = None,
) -> None:
    """Merge what other commands saved, and print it."""
    from ci_bench.check.request import find_project
    from ci_bench.github.job import workflow_repository_url
    from ci_bench.model.files import read_result
    from ci_bench.report.comment import render_markdown
    from ci_bench.report.exports import render_csv, render_json
    from ci_bench.report.html_page import render_html
    from ci_bench.report.sections import print_terminal
    from ci_bench.report.source_links import address_for
    from ci_bench.report.view import build_report

    results = [read_result(file) for file in files]
    has_links = form in ("markdown", "html")
    address = address_for(results, Path.cwd(), workflow_repository_url()) if has_links else None
    view = build_report(results, repository_url=address)
    if form == "terminal":
        print_terminal(view, sys.stdout)
    elif form != "markdown":
        sys.stdout.write({"json": render_json, "csv": render_csv, "html": render_html}[form](view))
    else:
        project = find_project({"template": template})
        chosen = project.settings.template
        print(
            render_markdown(view, template=project.home / chosen if chosen else None).rstrip("\n")
        )


def history(
    store: options.Store = None,
    patterns: options.Patterns = None,
    backend: Annotated[list[str] | None, Option(metavar="A,B", help="Only these backends.")] = None,
    runner: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this runner. Repeatable.")
    ] = None,
    form: Annotated[Literal["terminal", "markdown", "json"], Option("--format")] = "terminal",
) -> None:
    """List when each case changed, and in which commit."""
    from ci_bench.check.request import find_project
    from ci_bench.history.command import Filters, load_history
    from ci_bench.history.report import print_history, render_history_json, render_history_markdown

    backends = [name.strip() for given in backend or () for name in given.split(",")]
    filters = Filters(patterns or (), backends, runner or ())
    found = load_history(find_project({"store": store}), filters)
    if form == "terminal":
        print_history(found, sys.stdout)
    elif form == "json":
        print(render_history_json(found), end="")
    else:
        print(render_history_markdown(found.groups), end="")
    sys.stdout.flush()
    for caveat in found.caveats:
        say(f"ci-bench: {caveat.message}")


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
    from ci_bench.github.job import workflow_repository_url
    from ci_bench.history.dashboard.site import build_dashboard
    from ci_bench.report.wording import counted

    project = find_project({"store": store})
    workflow_url = None if repo_url else workflow_repository_url()
    history, index = build_dashboard(project, output, repo_url, workflow_url)
    cases = {timeline.case.id for timeline in history.timelines}
    content = f"{counted(len(cases), 'case')} over {counted(len(history.commits), 'commit')}"
    for line in [*(caveat.message for caveat in history.caveats), f"Wrote {index}: {content}"]:
        say(line)


def prune(
    store: options.Store = None,
    keep_days: Annotated[
        int, Option(metavar="N", min=0, max=36_500, help="Keep all raw samples this long.")
    ] = 90,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the files that would go, and change nothing.")
    ] = False,
) -> None:
    """Thin old raw samples, and keep every summary.

    Of older runs, each runner's first commit in a month keeps its raw samples. A branch is
    replaced by one commit, since its history would keep the files.
    """
    from ci_bench.check.request import find_project
    from ci_bench.store.pruning import prune
    from ci_bench.store.store import is_branch

    project = find_project({"store": store})
    pruning, where = prune(project, keep_days, dry_run), project.settings.store
    for caveat in pruning.caveats:
        say(f"Warning: {caveat.message} The raw samples stay.")
    if dry_run:
        sys.stdout.writelines(f"{path}\n" for path in pruning.paths)
    verb, count = "Would remove" if dry_run else "Removed", len(pruning.paths)
    say(f"{verb} the raw samples of {count} of {count + pruning.kept} run(s) in {where}")
    if count and is_branch(where) and not dry_run:
        say("The branch is now one commit. The space is freed when its host collects garbage.")


def publish(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="What check, run or compare saved.")
    ],
    repo: Annotated[
        str | None, Option(metavar="OWNER/NAME", help="Default: GITHUB_REPOSITORY.")
    ] = None,
    pr: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Default: the pull request that started the job."),
    ] = None,
    key: Annotated[str, Option(metavar="NAME", help="Each key has its own comment.")] = "default",
    template: Annotated[
        Path | None, Option(metavar="FILE", help="A Jinja2 template for the comment.")
    ] = None,
    expect: Annotated[
        str, Option(metavar="A,B", help="Runners to name as missing if they have no file.")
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
