"""What a publishing job reports on: a workflow run, and its pull request if it has one."""

import functools
from dataclasses import dataclass, replace
from typing import Any

from ci_bench.config.project import Project
from ci_bench.config.settings import Fleet
from ci_bench.errors import UsageError
from ci_bench.github.action.inputs import Inputs
from ci_bench.github.action.job_results import RollCall
from ci_bench.github.api import Api
from ci_bench.github.client import connect
from ci_bench.github.destination import Destination
from ci_bench.github.job import Job, PullRequest, WorkflowRun
from ci_bench.github.pull_request import pull_request_of
from ci_bench.github.workflow_run import fetch_run


@dataclass(frozen=True)
class Subject:
    api: Api
    destination: Destination
    looked_up: PullRequest | None = None
    """A fork's pull request, as it was a moment ago."""

    @classmethod
    def find(cls, inputs: Inputs, job: Job) -> "Subject | None":
        """None for another workflow's run that is not the newest of an open pull request."""
        if job.event_name == "pull_request_target":
            raise UsageError("run on pull_request, and on workflow_run for forks")
        run = job.event.workflow_run
        run_id = run.id if run else job.run_id
        if run_id is None or not job.repository:
            raise UsageError(f"stage {inputs.stage} needs GITHUB_REPOSITORY and GITHUB_RUN_ID")
        api = connect(job.repository)
        pull, looked_up = job.event.pull_request, None
        if run:
            if run.event == "pull_request":
                pull = looked_up = pull_request_of(api, run, job.event.repository.default_branch)
            if pull is None:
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
        return cls(api, destination, looked_up)

    @property
    def job(self) -> Job:
        return self.destination.job

    @property
    def run_id(self) -> int:
        assert self.destination.run_id is not None
        return self.destination.run_id

    @functools.cached_property
    def run(self) -> WorkflowRun:
        return self.job.event.workflow_run or fetch_run(self.api, self.run_id)

    def aimed(self, **changes: Any) -> "Subject":
        """With these fields of its destination changed."""
        return replace(self, destination=replace(self.destination, **changes))

    def roll_call(self, project: Project) -> RollCall:
        to = self.destination
        fleet = self._required_fleet(project)
        return RollCall(self.api, self.run_id, to.run_url, to.key, fleet, judged=to.is_verdict)

    def _required_fleet(self, project: Project) -> Fleet:
        """Beside the run's own jobs."""
        settings = project.settings.github
        if self.job.event_name == "workflow_dispatch":
            return {}  # It chose its runners.
        if settings.names_its_fleet or self.job.event.pull_request is None:
            return settings.fleet
        # The pull request that brings the workflow also brings a fleet that base does not know.
        return settings.fleet if (project.root / self.job.workflow_file).is_file() else {}
