"""How every publishing stage ends: the report, the baseline, the outputs and the job's status."""

from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import ExitStatus, UsageError
from ci_bench.flows.action.baselines import record_baselines, report_lasting_regressions
from ci_bench.flows.action.command import new_folder
from ci_bench.flows.action.inputs import Inputs
from ci_bench.flows.action.roll_call import Attendance
from ci_bench.flows.publish import Publisher
from ci_bench.flows.verdict import job_status, problems_in
from ci_bench.github import runner
from ci_bench.github.job import Job, PullRequest
from ci_bench.report.absence import Absence, absent_from
from ci_bench.report.csv_rows import render_csv
from ci_bench.report.html_page import render_html
from ci_bench.report.json_rows import render_json
from ci_bench.report.view import Report
from ci_bench.results.files import read_result, write_whole


def conclude(
    publisher: Publisher,
    seen: Attendance,
    inputs: Inputs,
    job: Job,
    project: Project,
    pull: PullRequest | None = None,
) -> ExitStatus:
    try:
        report = publisher.publish(seen.results, seen.absences, pull)
    finally:
        # A refused comment must not cost a baseline, which cannot be measured later.
        if publisher.report:
            announce_outputs(publisher.report)
            write_sweep_files(publisher.report, job)
        recorded = record_baselines(seen.results, inputs, job, project)
    if recorded:
        report_lasting_regressions(inputs, job, project)
    status = job_status(report, inputs.fail_on)
    if problems_in(report):
        runner.announce("error" if status else "warning", report.headline)
    return status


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


def downloaded(folder: Path, project: Project) -> Attendance:
    """At any depth: an artifact gets a subfolder only when several are downloaded."""
    results, absences = [], []
    for file in sorted(path for path in folder.rglob("*.json") if path.is_file()):
        try:
            results.append(read_result(file))
        except UsageError as error:
            absences.append(
                Absence(file.parent.name, "missing", f"left no usable results: {error}")
            )
    settings = project.settings.github
    absences += absent_from(results, settings.fleet if settings.names_its_fleet else ())
    if not results and not absences:
        absences = [Absence("every runner", "missing", "left no results")]
    return Attendance(results, absences)
