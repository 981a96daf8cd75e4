"""The settings and the template of a job that can write, which must not be the pull request's."""

from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.config.settings import GitHubSettings, Settings
from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.github import runner
from ci_bench.github.job import Job


def trusted_project(job: Job) -> Project:
    event, repository = job.event, Repository.find(Path.cwd())
    theirs = {
        event.pull_request and event.pull_request.head.sha,
        event.workflow_run and event.workflow_run.head_sha,
        job.commit if job.ref.startswith("refs/pull/") else None,
    }
    checked_out = repository and repository.resolve("HEAD")
    if checked_out and checked_out in theirs:
        raise UsageError(
            "this job can write, and has checked out the pull request: give its checkout "
            "`ref: ${{ github.event.pull_request.base.ref }}`"
        )
    try:
        return Project.find(Path.cwd())
    except UsageError as error:
        # Or the pull request that mends them could never be merged.
        runner.announce("warning", f"The default settings were used, since {error}")
        no_fleet = Settings(github=GitHubSettings.model_construct(fleet={}))
        return Project(repository.root if repository else Path.cwd(), Path.cwd(), no_fleet)
