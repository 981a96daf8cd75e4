"""What stages watch and publish report on: a workflow run, and the results of its measuring jobs.

The jobs to expect come from base's settings and from GitHub's list of the run's jobs. An artifact
is made by the pull request's code, so it never adds to that list or takes from it.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ci_bench.config.project import Project
from ci_bench.config.settings import Fleet, GitHubSettings, Settings
from ci_bench.errors import CiBenchError, UsageError
from ci_bench.git.repository import Repository
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.action.plan import PlannedJob, expected_jobs
from ci_bench.github.api import Api, connect
from ci_bench.github.destination import Destination
from ci_bench.github.job import Job, PullRequest, WorkflowRun, announce
from ci_bench.github.pull_request import pull_request_of
from ci_bench.github.workflow_run import (
    Artifact,
    RunJob,
    artifacts_of,
    fetch_run,
    jobs_of,
    read_artifact,
)
from ci_bench.model.comparison import Comparison, head_of
from ci_bench.model.files import parse
from ci_bench.model.run import Run
from ci_bench.report.merge import Absence

MeasuringJobs = Mapping[PlannedJob, RunJob]

_MAX_TOTAL_BYTES = 512 * 2**20


@dataclass(frozen=True)
class JobResults:
    results: list[Run | Comparison]
    absences: list[Absence]
    """The expected jobs that have no results, each with the reason."""


def load_base_project(job: Job) -> Project:
    """Load the settings for a job that can write, which must not be the pull request's."""
    event, repository = job.event, Repository.find(Path.cwd())
    untrusted_commits = {
        event.pull_request and event.pull_request.head.sha,
        event.workflow_run and event.workflow_run.head_sha,
        job.commit if job.is_on_merge_commit else None,
    }
    checked_out = repository and repository.resolve("HEAD")
    if checked_out and checked_out in untrusted_commits:
        raise UsageError(
            "this job can write, and has checked out the pull request: give its checkout "
            "`ref: ${{ github.event.pull_request.base.ref }}`"
        )
    try:
        return Project.find(Path.cwd())
    except UsageError as error:
        # If broken settings failed the job, the pull request that mends them could not be merged.
        announce("warning", f"The default settings were used, since {error}")
        no_fleet = Settings(github=GitHubSettings.model_construct(fleet={}))
        return Project(repository.root if repository else Path.cwd(), Path.cwd(), no_fleet)


@dataclass(frozen=True)
class ReportedRun:
    """The workflow run whose results are published, and where they go.

    It is the current job's own run or, on a `workflow_run` event, the run that caused the event.
    """

    api: Api
    destination: Destination
    fetched_pull_request: PullRequest | None = None
    """On a `workflow_run` event, the pull request as `find` has just read it."""

    @classmethod
    def find(cls, inputs: Inputs, job: Job) -> "ReportedRun | None":
        """Find the run to report on. If there is none, say so in the log and return None."""
        if job.event_name == "pull_request_target":
            raise UsageError("run on pull_request, and on workflow_run for forks")
        trigger = job.event.workflow_run
        run_id = trigger.id if trigger else job.run_id
        if run_id is None or not job.repository:
            raise UsageError(f"stage {inputs.stage} needs GITHUB_REPOSITORY and GITHUB_RUN_ID")
        api = connect(job.repository)
        pull, fetched = job.event.pull_request, None
        if trigger:
            if trigger.event == "pull_request":
                pull = fetched = pull_request_of(api, trigger, job.event.repository.default_branch)
            if pull is None:
                print("No open pull request has that run's commit as its head.")
                return None
        destination = Destination(
            job,
            inputs.key,
            job.repository,
            number=pull.number if pull else inputs.pull_request,
            run_id=run_id,
            head=pull.head.sha if pull else None,
            is_verdict=pull is not None,
        )
        return cls(api, destination, fetched)

    @property
    def job(self) -> Job:
        """The current job, which publishes."""
        return self.destination.job

    @property
    def id(self) -> int:
        assert self.destination.run_id is not None
        return self.destination.run_id

    @functools.cached_property
    def workflow_run(self) -> WorkflowRun:
        return self.job.event.workflow_run or fetch_run(self.api, self.id)

    def fetch_measuring_jobs(self) -> MeasuringJobs:
        return measuring_jobs(jobs_of(self.api, self.id), self.destination.key)

    def with_destination(self, **changes: Any) -> "ReportedRun":
        return replace(self, destination=replace(self.destination, **changes))


def measuring_jobs(jobs: Iterable[RunJob], key: str) -> MeasuringJobs:
    """Pick the measuring jobs of this key by their names, leaving out those that were skipped."""
    started = sorted((job for job in jobs if job.conclusion != "skipped"), key=lambda job: job.id)
    return {planned: job for job in started if (planned := PlannedJob.from_name(job.name, key))}


class ResultReader:
    """Reads the results of a run's measuring jobs, downloading each job's results only once."""

    def __init__(self, run: ReportedRun, project: Project) -> None:
        self._run = run
        self._fleet = _required_fleet(run.job, project)
        self._results_by_job_id: dict[int, Run | Comparison] = {}
        self._bytes_left = _MAX_TOTAL_BYTES
        self.lacks_artifacts = False
        """Whether the artifact of a job that succeeded was absent or had expired."""

    def read(self, jobs: MeasuringJobs) -> JobResults:
        artifacts = functools.cache(lambda: artifacts_of(self._run.api, self._run.id))
        outcomes = [
            self._read_job(planned, jobs.get(planned), artifacts)
            for planned in expected_jobs(self._run.destination.key, self._fleet, jobs)
        ] or [Absence("every runner", "missing", "had no job in this run")]
        return JobResults(
            results=[outcome for outcome in outcomes if not isinstance(outcome, Absence)],
            absences=[outcome for outcome in outcomes if isinstance(outcome, Absence)],
        )

    def _read_job(
        self,
        planned: PlannedJob,
        job: RunJob | None,
        artifacts: Callable[[], Mapping[str, Artifact]],
    ) -> Run | Comparison | Absence:
        title, run_url = planned.title, self._run.destination.run_url
        if job is None:
            return Absence(title, "missing", "had no job in this run")
        url = f"{run_url}/job/{job.id}" if run_url else ""
        if not job.ended:
            started = job.status == "in_progress"
            reason = "is still measuring" if started else "is queued: it is busy or offline"
            return Absence(title, "pending", f"{reason}. Its results will be added here", url)
        # If a job that failed has an artifact, it is partial or from an earlier attempt.
        if job.conclusion != "success":
            return Absence(title, "missing", _describe_failure(job), url)
        if job.id not in self._results_by_job_id:
            try:
                artifact = artifacts().get(planned.artifact)
                self.lacks_artifacts |= artifact is None or artifact.expired
                if artifact is None:
                    return Absence(title, "missing", f'left no artifact "{planned.artifact}"', url)
                self._results_by_job_id[job.id] = self._download(planned, artifact)
            except CiBenchError as error:
                return Absence(title, "missing", f"left no usable results: {error}", url)
        return self._results_by_job_id[job.id]

    def _download(self, planned: PlannedJob, artifact: Artifact) -> Run | Comparison:
        content = read_artifact(self._run.api, artifact)
        self._bytes_left -= len(content)
        if self._bytes_left < 0:
            raise UsageError(f"this run's results pass the limit of {_MAX_TOTAL_BYTES >> 20} MiB")
        # A run with no base has no verdicts, so on a pull request it would pass unjudged.
        needs_base = self._run.destination.is_verdict
        models = (Comparison,) if needs_base else (Run, Comparison)
        result: Run | Comparison = parse(content, "its file", *models)
        head = head_of(result)
        if (head.runner, head.shard or (1, 1)) != (planned.runner, planned.shard):
            raise UsageError("they are of another runner or shard")
        if isinstance(result, Run):
            return result
        if needs_base and result.method is None:
            raise UsageError("they were not compared with base")
        # The comment invites a maintainer to paste this command, so it may only be a check.
        is_check = result.command[:2] == ["ci-bench", "check"]
        return result if is_check else result.model_copy(update={"command": []})


def _required_fleet(job: Job, project: Project) -> Fleet:
    """Return the runners that must have results, even if the run has no job for them."""
    settings = project.settings.github
    if job.is_sweep:
        return {}  # A sweep chooses its own runners.
    if settings.names_its_fleet or job.event.pull_request is None:
        return settings.fleet
    # The pull request that adds the workflow also adds a fleet, which base does not know yet.
    return settings.fleet if (project.root / job.workflow_file).is_file() else {}


def _describe_failure(job: RunJob) -> str:
    if not job.steps:
        return "never started: it was offline or busy, or its job was cancelled"
    where = f' in the step "{step.name}"' if (step := job.failed_step) else ""
    # GitHub reports a job that passes its timeout-minutes as cancelled.
    endings = {"cancelled": "was cancelled or ran out of time", "timed_out": "ran out of time"}
    return endings.get(job.conclusion or "", "failed") + where
