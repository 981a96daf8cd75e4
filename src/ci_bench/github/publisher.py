"""Publishing a report: the pull request comment, the commit status and the job summary."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import ExitStatus, InfrastructureError
from ci_bench.github.annotations import annotate
from ci_bench.github.api import Api, RefusedError, connect
from ci_bench.github.comment import (
    COMMENT_LIMIT_BYTES,
    Composer,
    Marker,
    PreviousComment,
    Thread,
    acceptance_by,
)
from ci_bench.github.destination import Destination, State
from ci_bench.github.job import Job, PullRequest, announce, has_summary, summary_room, write_summary
from ci_bench.github.pull_request import (
    LabelEvent,
    fetch_pull_request,
    last_label_event,
    set_status,
    shortened,
)
from ci_bench.judge.acceptance import Slowdowns
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import read_result
from ci_bench.model.run import Run
from ci_bench.report.comment import AcceptLabel, render_markdown
from ci_bench.report.markdown import as_markdown
from ci_bench.report.merge import Absence, absent_from
from ci_bench.report.view import Report, build_report

Results = Sequence[Run | Comparison]

_OUTCOME_MESSAGES = {
    "posted": "Posted the comment",
    "updated": "Updated the comment",
    "unchanged": "The comment is up to date",
    "superseded": "Left the comment alone, since it holds a newer or fuller report",
}
USUAL_FAILURES = frozenset({"regression", "error"})


def publish_files(
    files: Sequence[Path],
    *,
    repository: str | None,
    pull_request: int | None,
    key: str,
    template: Path | None,
    expected: Sequence[str] = (),
) -> None:
    """Do what `ci-bench publish` does. Runners in `expected` that have no file are missing."""
    destination = Destination.choose(Job.from_environment(), key, repository, pull_request)
    results = [read_result(file) for file in files]
    with Publisher(destination, Project.find(Path.cwd()), template=template) as publisher:
        annotate(publisher.publish(results, absent_from(results, expected)))


class Publisher:
    """Publishes reports to one destination, as a context manager.

    On exit it writes the last report to the job summary, even if the API has failed.
    """

    def __init__(
        self,
        destination: Destination,
        project: Project,
        fail_on: frozenset[str] = USUAL_FAILURES,
        template: Path | None = None,
        thread: Thread | None = None,
    ) -> None:
        """A caller that has read the pull request's `thread` can pass it, to save requests."""
        self._destination = destination
        self._given_thread = thread
        self._settings = project.settings.github
        self._fail_on = fail_on
        configured = project.settings.template
        self._template = template or (project.home / configured if configured else None)
        self._label: AcceptLabel | None = None
        self._render_summary: Callable[[int], str] | None = None
        self.report: Report | None = None
        self.status_is_settled = False
        """Whether the commit status carries a verdict, either this run's or a newer run's."""

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *_: object) -> None:
        if self._render_summary and has_summary():
            write_summary(self._render_summary(summary_room()))

    def publish(
        self, results: Results, absences: Sequence[Absence] = (), pull: PullRequest | None = None
    ) -> Report:
        """Post the comment, set the status, and return the report with accepted slowdowns marked.

        A caller that has just read the pull request can pass it as `pull`, to save a request.
        """
        report = self._build_report(results, absences)
        if self._destination.is_merge_queue:
            return self._judge_for_the_queue(results, absences, report)
        if self._destination.number is None:
            print("There is no pull request to comment on; see the job summary.", file=sys.stderr)
            return report
        with self._allowing_read_only_fork():
            self._comment_and_set_status(results, absences, report, pull)
        return self.report or report

    def publish_skip(self, state: State, reason: str, pull: PullRequest) -> None:
        """Say that the commit is not measured. This replaces a comment, but never creates one."""
        text = f"⏭️ **Not measured:** {as_markdown(reason)} · {pull.head.sha[:7]}\n"
        self._render_summary = lambda limit: text
        marker = Marker(key=self._destination.key, commit=self._destination.head)

        def compose(previous: PreviousComment | None) -> str | None:
            if previous is None:
                return None
            return marker.with_acceptance(previous.marker.acceptance).heading + text

        with self._allowing_read_only_fork():
            if self._destination.is_merge_queue or not self._post(marker, compose, pull):
                self.set_status(state, f"Not measured: {reason}", self._destination.head)

    def set_status(self, state: State, description: str, commit: str | None) -> None:
        destination = self._destination
        is_awaited = destination.number is not None or destination.is_merge_queue
        if commit and destination.is_verdict and is_awaited:
            set_status(self._api, commit, destination.key, state, description, destination.run_url)
            self.status_is_settled = True

    @functools.cached_property
    def _api(self) -> Api:
        return connect(self._destination.repository)

    @functools.cached_property
    def _thread(self) -> Thread:
        assert self._destination.number is not None
        return self._given_thread or Thread(self._api, self._destination.number)

    def _build_report(self, results: Results, absences: Sequence[Absence]) -> Report:
        """Build a report, and keep it as the one for the status and the job summary."""
        addresses = self._settings.dashboard_url, self._destination.repository_url
        report = self.report = build_report(results, absences, *addresses)
        self._render_summary = functools.partial(self._render, report)
        return report

    def _render(self, report: Report, limit: int) -> str:
        return render_markdown(
            report,
            template=self._template,
            limit=limit,
            details_url=self._destination.run_url,
            commit=self._destination.commit_to_show(report.commit),
            label=self._label,
        )

    def _judge_for_the_queue(
        self, results: Results, absences: Sequence[Absence], report: Report
    ) -> Report:
        """Set the status of a merge queue's commit, accepting what the label has accepted.

        The comment is left alone, since it holds the verdict on the pull request's own commit.
        """
        destination = self._destination
        try:
            if destination.number is not None and report.counts.regressions:
                label = self._find_accept_label(self._try_fetch_pull_request())
                if accepted := label and acceptance_by(label, self._thread.read(destination.key)):
                    covered = [accepted.covers.accept(result) for result in results]
                    report = self._build_report(covered, absences)
        finally:  # Without a status, the queue would wait until it times out.
            commit = destination.commit_to_show(report.commit)
            self._set_verdict(report, commit, already_failing=sys.exc_info()[1] is not None)
        return report

    def _comment_and_set_status(
        self,
        results: Results,
        absences: Sequence[Absence],
        report: Report,
        pull: PullRequest | None,
    ) -> None:
        commit = self._destination.commit_to_show(report.commit)
        superseded = False
        try:
            superseded = self._post_report(
                results, absences, report, pull or self._try_fetch_pull_request()
            )
        finally:  # Even if the comment fails, an older green status must not stay.
            report = self.report or report  # The comment may have accepted some slowdowns.
            self.status_is_settled = superseded
            if not superseded and (report.compared or absences or self._destination.head):
                self._set_verdict(report, commit, already_failing=sys.exc_info()[1] is not None)

    def _post_report(
        self,
        results: Results,
        absences: Sequence[Absence],
        report: Report,
        pull: PullRequest | None,
    ) -> bool:
        """Post the report, and return whether a newer run or commit has superseded it."""
        destination = self._destination
        marker = Marker(
            key=destination.key,
            commit=destination.commit_to_show(report.commit) if destination.is_verdict else None,
            run_id=destination.run_id if destination.measured else None,
            attempt=destination.attempt,
            waiting=any(absence.state == "pending" for absence in absences),
            measured_at=report.measured_at if results else None,
            shown=Slowdowns.of(results),
        )
        label_event = self._find_accept_label(pull)

        def compose(previous: PreviousComment | None) -> str | None:
            if previous is None and not destination.may_post:
                return None
            acceptance = acceptance_by(label_event, previous)
            shown = report
            if acceptance:
                accepted = [acceptance.covers.accept(result) for result in results]
                shown = self._build_report(accepted, absences)
            heading = marker.with_acceptance(acceptance).heading
            return heading + self._render(shown, COMMENT_LIMIT_BYTES - len(heading))

        return self._post(marker, compose, pull)

    def _set_verdict(self, report: Report, commit: str | None, *, already_failing: bool) -> None:
        try:
            self.set_status(_commit_state(report, self._fail_on), status_text(report), commit)
        except InfrastructureError as error:
            # For a fleet the status is the check, so failing to set it is an error, unless that
            # would hide an earlier one. Otherwise the job is the check, and the status an extra.
            if self._destination.head and not already_failing:
                raise
            if not self._is_forks_own_job:
                announce("warning", str(error))

    def _post(self, marker: Marker, compose: Composer, pull: PullRequest | None) -> bool:
        """Post the comment, and return whether a newer run or commit has superseded it."""
        destination = self._destination
        if destination.head and pull and pull.head.sha != destination.head:
            print("Left the comment alone, since the pull request has moved on.", file=sys.stderr)
            return True
        posted = self._thread.post(marker, compose, pull.head.sha if pull else None)
        if posted.url:
            print(f"{_OUTCOME_MESSAGES[posted.outcome]}: {posted.url}", file=sys.stderr)
        return posted.outcome == "superseded"

    def _try_fetch_pull_request(self) -> PullRequest | None:
        destination = self._destination
        assert destination.number is not None
        try:
            return fetch_pull_request(self._api, destination.number, destination.job.event)
        except RefusedError:
            return None  # If the comment is refused too, its error names the permission.

    def _find_accept_label(self, pull: PullRequest | None) -> LabelEvent | None:
        """Find the event that added the accept label, and note the label for the report."""
        if pull is None or not self._destination.is_verdict:
            return None
        name = self._settings.accept_label
        added = pull.has_label(name)
        event = last_label_event(self._api, pull.number, name) if added else None
        by = event.actor.login if event and event.actor else ""
        self._label = AcceptLabel(name, added=added, by=by)
        return event

    @property
    def _is_forks_own_job(self) -> bool:
        own = self._destination.triggering_pull_request
        return bool(own and own.from_fork and has_summary())

    @contextmanager
    def _allowing_read_only_fork(self) -> Iterator[None]:
        """In a fork's own job, whose token is read-only, turn a refused write into a notice."""
        try:
            yield
        except RefusedError as error:
            if error.http_status != 403 or not self._is_forks_own_job:
                raise
            announce(
                "notice",
                "A fork's token cannot comment, so the report is in the job summary. "
                "The workflow that `ci-bench init --forks` writes would post it.",
            )


def status_text(report: Report) -> str:
    """Return the comment's first line, short enough for a status, keeping the unjudged count."""
    return shortened(report.headline, report.beside_headline and f"; {report.beside_headline}")


def _commit_state(report: Report, fail_on: frozenset[str]) -> State:
    status = report.outcome.status_failing_on(fail_on)
    if status is not ExitStatus.INFRASTRUCTURE:
        return "failure" if status else "success"
    return "pending" if report.outcome.only_waiting else "error"
