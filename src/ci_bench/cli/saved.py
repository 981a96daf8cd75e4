"""The commands that work on saved results."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ci_bench.cli import options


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
    output: options.Output = None,
) -> None:
    """Judge two saved runs."""
    from ci_bench.check.request import find_project
    from ci_bench.check.run import compare
    from ci_bench.cli.delivery import deliver

    raise deliver(compare(find_project({"threshold": threshold}), base_file, head_file), output)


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
    from ci_bench.model.files import read_result
    from ci_bench.report.comment import render_markdown
    from ci_bench.report.exports import render_csv, render_json
    from ci_bench.report.html_page import render_html
    from ci_bench.report.sections import print_terminal
    from ci_bench.report.view import build_report

    view = build_report([read_result(file) for file in files])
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
