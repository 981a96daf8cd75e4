"""Put a report in the job summary and on its pull request."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.github import runner
from ci_bench.github.client import connect
from ci_bench.github.comment import COMMENT_LIMIT_BYTES, Thread
from ci_bench.github.job import Job, PullRequest
from ci_bench.github.marker import Marker, check_key
from ci_bench.github.retry import RefusedError
from ci_bench.report.markdown import render_markdown
from ci_bench.report.view import Report, build_report
from ci_bench.results.files import read_result

_OUTCOMES = {
    "posted": "Posted the comment",
    "updated": "Updated the comment",
    "unchanged": "The comment is up to date",
    "superseded": "Left the comment alone, since a newer run wrote it",
}


@dataclass(frozen=True)
class Destination:
    job: Job
    key: str
    repository: str
    number: int | None
    """Of the pull request. Without one, there is only the job summary."""

    @classmethod
    def choose(
        cls, job: Job, key: str, repository: str | None = None, number: int | None = None
    ) -> "Destination":
        own = job.event.pull_request
        if number is None and repository in (None, job.repository) and own is not None:
            number = own.number
        if number is None and (repository is not None or not runner.has_summary()):
            raise UsageError("there is no pull request to comment on: pass --repo and --pr")
        repository = job.repository if repository is None else repository
        if number is not None and not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", repository, re.ASCII):
            found = f", not {repository!r}" if repository else ""
            raise UsageError(f"name the repository as --repo OWNER/NAME{found}")
        return cls(job, check_key(key), repository, number)

    @property
    def triggering_pull_request(self) -> PullRequest | None:
        """The job's own pull request, if that is where the comment goes."""
        own = self.job.event.pull_request
        same = own and (self.job.repository, own.number) == (self.repository, self.number)
        return own if same else None

    def commit_to_show(self, measured: str | None) -> str | None:
        own = self.triggering_pull_request
        return own.head.sha if own and measured in (None, self.job.commit) else measured


def publish_files(
    files: Sequence[Path],
    *,
    repository: str | None,
    pull_request: int | None,
    key: str,
    template: Path | None,
) -> None:
    destination = Destination.choose(Job.from_environment(), key, repository, pull_request)
    publish_report(build_report([read_result(file) for file in files]), destination, template)


def publish_report(report: Report, destination: Destination, template: Path | None = None) -> None:
    template = template or _configured_template()
    commit = destination.commit_to_show(report.commit)

    def render(limit: int) -> str:
        return render_markdown(
            report,
            template=template,
            limit=limit,
            details_url=destination.job.run_url,
            commit=commit,
        )

    _deliver(render, destination, commit, report.measured_at)


def publish_absence(destination: Destination) -> None:
    """Say that there is no verdict, so that an earlier, clean comment does not stand for one."""
    commit = destination.commit_to_show(None)
    url = destination.job.run_url
    text = (
        f"### ⚠️ ci-bench: no results{f' for {commit[:7]}' if commit else ''}\n\n"
        "Measuring did not finish, so nothing was checked. "
        f"{f'[The log]({url})' if url else 'The log'} says why.\n"
    )
    _deliver(lambda limit: text, destination, commit, measured_at=None)


def _configured_template() -> Path | None:
    project = Project.find(Path.cwd())
    return project.home / project.settings.template if project.settings.template else None


def _deliver(
    render: Callable[[int], str],
    destination: Destination,
    commit: str | None,
    measured_at: datetime | None,
) -> None:
    # First, so that it is there whatever the API does.
    if runner.has_summary():
        runner.write_summary(render(runner.SUMMARY_LIMIT_BYTES))
    if destination.number is None:
        print("Wrote the job summary; there is no pull request to comment on.", file=sys.stderr)
        return
    marker = Marker(
        key=destination.key, commit=commit, run_id=destination.job.run_id, measured_at=measured_at
    )
    markdown = render(COMMENT_LIMIT_BYTES - len(marker.heading))
    try:
        thread = Thread(connect(), destination.repository, destination.number)
        posted = thread.post(marker, markdown)
    except RefusedError as error:
        own = destination.triggering_pull_request
        if not (error.http_status == 403 and own and own.from_fork and runner.has_summary()):
            raise
        runner.announce("notice", "A fork's token cannot comment; the job summary has the report.")
        return
    print(f"{_OUTCOMES[posted.outcome]}: {posted.url}", file=sys.stderr)
