"""What a report gives the steps that follow."""

from ci_bench.github import runner
from ci_bench.github.action.command import new_folder
from ci_bench.github.job import Job
from ci_bench.github.verdict import problems_in
from ci_bench.model.files import write_whole
from ci_bench.report.csv_rows import render_csv
from ci_bench.report.html_page import render_html
from ci_bench.report.json_rows import render_json
from ci_bench.report.view import Report


def announce_outputs(report: Report) -> None:
    runner.set_output("verdict", next(iter(problems_in(report)), "fine"))
    if report.rows:
        runner.set_output("regressions", report.counts.regressions)
        runner.set_output("new-errors", report.counts.new_errors)


def write_sweep_files(report: Report, job: Job) -> None:
    if job.event_name == "workflow_dispatch" and report.rows:
        folder = new_folder("reports")
        for suffix, render in ("csv", render_csv), ("json", render_json), ("html", render_html):
            write_whole(folder / f"report.{suffix}", render(report).encode(errors="replace"))
        runner.set_output("reports", folder)
