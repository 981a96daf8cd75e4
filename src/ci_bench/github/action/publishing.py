"""The stages that can write: where their results come from, and where they go."""

from dataclasses import replace
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import ExitStatus, UsageError
from ci_bench.github import runner
from ci_bench.github.action.collecting import collect
from ci_bench.github.action.concluding import conclude
from ci_bench.github.action.inputs import Inputs
from ci_bench.github.action.job_results import Attendance
from ci_bench.github.action.subject import Subject
from ci_bench.github.action.trust import trusted_project
from ci_bench.github.action.watching import watch
from ci_bench.github.destination import Destination
from ci_bench.github.job import Job
from ci_bench.github.publish import Publisher
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import read_result
from ci_bench.model.run import Run
from ci_bench.report.merge import Absence, absent_from


def publish_or_watch(inputs: Inputs, job: Job) -> ExitStatus:
    project = trusted_project(job)
    if inputs.results:
        runner.set_output("results", inputs.results.absolute())
        return _publish(_downloaded(inputs.results, project), inputs, job, project)
    subject = Subject.find(inputs, job)
    if subject is None:
        print("No open pull request has that run's commit as its head.")
        return ExitStatus.FINE
    if inputs.stage == "watch":
        watch(subject, inputs, project)
        return ExitStatus.FINE
    return collect(subject, inputs, project)


def publish_own(result: Run | Comparison | None, inputs: Inputs, job: Job) -> ExitStatus:
    """The end of stage both. None where measuring failed."""
    absence = Absence(inputs.runner or "the runner", "missing", "left no results; the log says why")
    seen = Attendance([result], []) if result else Attendance([], [absence])
    return _publish(seen, inputs, job, Project.find(Path.cwd()))


def _publish(seen: Attendance, inputs: Inputs, job: Job, project: Project) -> ExitStatus:
    destination = Destination.choose(job, inputs.key)
    if inputs.pull_request:
        destination = replace(destination, number=inputs.pull_request, is_verdict=False)
    with Publisher(destination, project, inputs.fail_on) as publisher:
        return conclude(publisher, seen, inputs, job, project)


def _downloaded(folder: Path, project: Project) -> Attendance:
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
