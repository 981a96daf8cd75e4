"""What stages watch and publish report on: a workflow run and its measuring jobs.

GitHub's replies can lag behind each other by minutes. So whatever is known by other means, from
the event or from the comment, decides whether a reply is believed or read again.
"""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ci_bench.config.project import Project
from ci_bench.config.settings import GitHubSettings, Settings
from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.action.plan import PlannedJob, has_planned
from ci_bench.github.api import Api, RefusedError, connect, poll
from ci_bench.github.comment import Marker, Thread
from ci_bench.github.destination import DEFAULT_KEY, Destination
from ci_bench.github.job import Job, PullRequest, WorkflowRun, announce
from ci_bench.github.pull_request import pull_request_of
from ci_bench.github.workflow_run import RunJob, fetch_run, jobs_of, sibling_runs

MeasuringJobs = Mapping[PlannedJob, RunJob]

_MAX_SIBLING_RUNS = 30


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
            "`ref: ${{ github.base_ref }}`"
        )
    try:
        # An empty folder is one that base lacks, so the settings above it are another project's.
        if any(Path.cwd().iterdir()):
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
    key: str
    """The key in the names of its jobs. A sweep's comment has another."""
    destination: Destination
    thread: Thread | None
    is_over: bool
    """Whether its measuring jobs are known to have ended, whatever the API says."""
    fetched_pull_request: PullRequest | None = None
    """On a `workflow_run` event, the pull request as `find` has just read it."""

    @classmethod
    def find(cls, inputs: Inputs, job: Job) -> "ReportedRun | None":
        """Find the run to report on. If there is none, say so in the log and return None."""
        if job.event_name == "pull_request_target":
            raise UsageError("run on pull_request, and on workflow_run for forks")
        event, trigger = job.event, job.event.workflow_run
        run_id = trigger.id if trigger else job.run_id
        if run_id is None or not job.repository:
            raise UsageError(f"stage {inputs.stage} needs GITHUB_REPOSITORY and GITHUB_RUN_ID")
        api = connect(job.repository)
        pull, fetched = event.pull_request, None
        if trigger:
            if trigger.event == "pull_request":
                pull = fetched = pull_request_of(api, trigger, event.repository.default_branch)
            if pull is None:
                print("No open pull request has that run's commit as its head.")
                return None
        queued = event.merge_group.head_sha if event.merge_group else None
        head = pull.head.sha if pull else queued
        number = pull.number if pull else event.pull_request_number or inputs.pull_request
        destination = Destination(
            job,
            _sweep_key(inputs.key) if job.is_sweep else inputs.key,
            job.repository,
            number=number,
            run_id=run_id,
            attempt=trigger.run_attempt if trigger else job.run_attempt,
            head=head,
            is_verdict=head is not None,
        )
        # Stage publish `needs` the measuring jobs of its own run.
        is_over = event.action == "completed" if trigger else inputs.stage == "publish"
        thread = Thread(api, number) if number else None
        return cls(api, inputs.key, destination, thread, is_over, fetched)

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

    def fetch_jobs(self) -> list[RunJob]:
        """List the jobs. If they are known to be over, wait until the API says so too."""
        jobs = poll(lambda: jobs_of(self.api, self.id), self._is_current)
        if self._is_of_earlier_attempt(jobs):
            return [job.model_copy(update={"status": "in_progress"}) for job in jobs]
        return jobs

    def fetch_measuring_jobs(self) -> MeasuringJobs:
        return measuring_jobs(self.fetch_jobs(), self.key)

    def with_destination(self, **changes: Any) -> "ReportedRun":
        return replace(self, destination=replace(self.destination, **changes))

    def _is_current(self, jobs: list[RunJob]) -> bool:
        if not self.is_over:
            return True
        if self.id == self.job.run_id and not has_planned(jobs):
            return False
        have_ended = all(job.ended for job in measuring_jobs(jobs, self.key).values())
        return have_ended and not self._is_of_earlier_attempt(jobs)

    def _is_of_earlier_attempt(self, jobs: list[RunJob]) -> bool:
        return bool(jobs) and max(job.run_attempt for job in jobs) < self.destination.attempt


def _sweep_key(key: str) -> str:
    """Give a sweep a comment of its own, since it must not replace the pull request's verdict."""
    if key == DEFAULT_KEY:
        return "sweep"
    return key if key.endswith("sweep") else f"{key[-58:]}.sweep"


def measuring_jobs(jobs: Iterable[RunJob], key: str) -> MeasuringJobs:
    """Pick the measuring jobs of this key by their names, leaving out those that were skipped."""
    started = sorted((job for job in jobs if job.conclusion != "skipped"), key=lambda job: job.id)
    return {planned: job for job in started if (planned := PlannedJob.from_name(job.name, key))}


class RunsOfCommit:
    """The runs that a pull request's commit has had. One that a label starts measures nothing."""

    def __init__(self, own: ReportedRun) -> None:
        self._own = own
        siblings = islice(sibling_runs(own.api, own.workflow_run), _MAX_SIBLING_RUNS)
        self._listed = {run.id: run for run in (own.workflow_run, *siblings)}

    @property
    def awaits_approval(self) -> bool:
        """Whether the commit waits for a maintainer. One that has a verdict no longer does."""
        is_held = any(run.awaits_approval for run in self._listed.values())
        return is_held and not (self._marker and self._marker.run_id)

    def measuring(self) -> Iterator[tuple[ReportedRun, MeasuringJobs]]:
        """Yield the runs that have measuring jobs or may still get them, newest first."""
        own = self._own
        for run in self._newest_first():
            is_own = run.id == own.id
            reported = own if is_own else self._as_reported(run)
            all_jobs = reported.fetch_jobs()
            jobs = measuring_jobs(all_jobs, own.key)
            if not jobs:
                if not is_own and run.is_under_way and not has_planned(all_jobs):
                    yield reported, jobs
                continue
            was_cancelled = all(job.conclusion == "cancelled" for job in jobs.values())
            if not (was_cancelled and self._has_verdict_before(run)):
                yield reported, jobs

    def _newest_first(self) -> Iterator[WorkflowRun]:
        own = self._own
        yield from sorted((run for run in self._listed.values() if run.id >= own.id), key=_age)
        if own.job.event.changes_base:
            return  # The earlier runs compared with another base.
        earlier = {run.id: run for run in self._listed.values() if run.id < own.id}
        if shown := self._marker and self._marker.run_id:
            # The list can lack the run that the comment shows, and older runs no longer count.
            earlier = {id: run for id, run in earlier.items() if id >= shown}
            if shown not in self._listed:
                with contextlib.suppress(RefusedError):  # It may have been deleted.
                    earlier[shown] = fetch_run(own.api, shown)
        yield from sorted(earlier.values(), key=_age)

    @functools.cached_property
    def _marker(self) -> Marker | None:
        """The marker of the comment, if that is on this commit."""
        own = self._own
        comment = own.thread and own.thread.read(own.key)
        return comment.marker if comment and comment.marker.commit == own.destination.head else None

    def _has_verdict_before(self, run: WorkflowRun) -> bool:
        shown = self._marker and self._marker.run_id
        return bool(shown and shown < run.id) and not self._own.job.event.changes_base

    def _as_reported(self, run: WorkflowRun) -> ReportedRun:
        attempt, is_over = run.run_attempt, run.status == "completed"
        marker = self._marker
        if marker and marker.run_id == run.id and marker.attempt >= attempt:
            attempt, is_over = marker.attempt, is_over or not marker.waiting
        # A run that has not completed may be posting the first comment at this very moment.
        other = self._own.with_destination(run_id=run.id, attempt=attempt, may_post=is_over)
        return replace(other, is_over=is_over)


def _age(run: WorkflowRun) -> int:
    return -run.id
