"""Put a report on its pull request, in the commit status and in the job summary."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import InfrastructureError
from ci_bench.github.annotations import annotate
from ci_bench.github.api import Api, RefusedError, connect
from ci_bench.github.comment import (
    COMMENT_LIMIT_BYTES,
    Composer,
    Labelling,
    Marker,
    Previous,
    Thread,
    acceptance_by,
    last_labelling,
)
from ci_bench.github.destination import Destination, State
from ci_bench.github.job import Job, PullRequest, announce, has_summary, summary_room, write_summary
from ci_bench.github.pull_request import fetch_pull_request, set_status
from ci_bench.github.verdict import USUAL_FAILURES, commit_state
from ci_bench.judge.acceptance import Slowdowns
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import read_result
from ci_bench.model.run import Run
from ci_bench.report.comment import AcceptLabel, render_markdown
from ci_bench.report.markdown import as_markdown
from ci_bench.report.merge import Absence, absent_from
from ci_bench.report.view import Report, build_report

Results = Sequence[Run | Comparison]

_OUTCOMES = {
    "posted": "Posted the comment",
    "updated": "Updated the comment",
    "unchanged": "The comment is up to date",
    "superseded": "Left the comment alone, since a newer run wrote it",
}


def publish_files(
    files: Sequence[Path],
    *,
    repository: str | None,
    pull_request: int | None,
    key: str,
    template: Path | None,
    expected: Sequence[str] = (),
) -> None:
    destination = Destination.choose(Job.from_environment(), key, repository, pull_request)
    results = [read_result(file) for file in files]
    with Publisher(destination, Project.find(Path.cwd()), template=template) as publisher:
        annotate(publisher.publish(results, absent_from(results, expected)))


class Publisher:
    """Leaving it writes the job summary, with the last report, whatever the API has done."""

    def __init__(
        self,
        destination: Destination,
        project: Project,
        fail_on: frozenset[str] = USUAL_FAILURES,
        template: Path | None = None,
    ) -> None:
        self._destination = destination
        self._settings = project.settings.github
        self._fail_on = fail_on
        configured = project.settings.template
        self._template = template or (project.home / configured if configured else None)
        self._label: AcceptLabel | None = None
        self._summary: Callable[[int], str] | None = None
        self.report: Report | None = None
        self.status_is_settled = False
        """The commit status carries the verdict, be it this run's or a newer one's."""

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *_: object) -> None:
        if self._summary and has_summary():
            write_summary(self._summary(summary_room()))

    def publish(
        self, results: Results, absences: Sequence[Absence] = (), pull: PullRequest | None = None
    ) -> Report:
        """`pull` saves a request, where the caller has just read it."""
        report = self._adopt(results, absences)
        if self._destination.number is None:
            print("There is no pull request to comment on; see the job summary.", file=sys.stderr)
            return report
        with self._unless_read_only():
            self._deliver(results, absences, report, pull)
        return self.report or report

    def publish_skip(self, state: State, reason: str, pull: PullRequest) -> None:
        """A comment of an earlier commit is replaced, but no new one is posted."""
        text = f"⏭️ **Not measured:** {as_markdown(reason)} · {pull.head.sha[:7]}\n"
        self._summary = lambda limit: text
        marker = Marker(key=self._destination.key, commit=self._destination.head)

        def compose(previous: Previous | None) -> str | None:
            if previous is None:
                return None
            return (
                marker.model_copy(update={"acceptance": previous.marker.acceptance}).heading + text
            )

        with self._unless_read_only():
            self._post(marker, compose, pull)
            self.set_status(state, f"Not measured: {reason}", self._destination.head)

    def set_status(self, state: State, description: str, commit: str | None) -> None:
        to = self._destination
        if commit and to.is_verdict and to.number is not None:
            set_status(self._api, commit, to.key, state, description, to.run_url)
            self.status_is_settled = True

    @functools.cached_property
    def _api(self) -> Api:
        return connect(self._destination.repository)

    def _adopt(self, results: Results, absences: Sequence[Absence]) -> Report:
        report = self.report = build_report(results, absences, self._settings.dashboard_url)
        self._summary = functools.partial(self._render, report)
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

    def _deliver(
        self, results: Results, absences: Sequence[Absence], plain: Report, pull: PullRequest | None
    ) -> None:
        commit = self._destination.commit_to_show(plain.commit)
        superseded = False
        try:
            superseded = self._comment(results, absences, plain, pull or self._pull_request())
        finally:  # A comment that fails must not leave an older, green status standing.
            report = self.report or plain
            self.status_is_settled = superseded
            if not superseded and (report.compared or absences or self._destination.head):
                self._set_verdict(report, commit, explained=sys.exc_info()[1] is not None)

    def _comment(
        self, results: Results, absences: Sequence[Absence], plain: Report, pull: PullRequest | None
    ) -> bool:
        to = self._destination
        marker = Marker(
            key=to.key,
            commit=to.commit_to_show(plain.commit) if to.is_verdict else None,
            run_id=to.run_id if to.measured else None,
            measured_at=plain.measured_at if results else None,
            shown=Slowdowns.of(results),
        )
        labelling = self._labelling(pull)

        def compose(previous: Previous | None) -> str | None:
            if previous is None and not to.may_post:
                return None
            acceptance = acceptance_by(labelling, previous)
            report = plain
            if acceptance:
                report = self._adopt([acceptance.covers.accept(one) for one in results], absences)
            heading = marker.model_copy(update={"acceptance": acceptance}).heading
            return heading + self._render(report, COMMENT_LIMIT_BYTES - len(heading))

        return self._post(marker, compose, pull)

    def _set_verdict(self, report: Report, commit: str | None, *, explained: bool) -> None:
        try:
            self.set_status(commit_state(report, self._fail_on), report.headline, commit)
        except InfrastructureError as error:
            # Outside a fleet the job itself is the check, and the status an extra.
            if self._destination.head and not explained:
                raise
            if not self._is_forks_own_job:
                announce("warning", str(error))

    def _post(self, marker: Marker, compose: Composer, pull: PullRequest | None) -> bool:
        """Whether a newer run has the last word."""
        to = self._destination
        assert to.number is not None
        if to.head and pull and pull.head.sha != to.head:
            print("Left the comment alone, since the pull request has moved on.", file=sys.stderr)
            return True
        posted = Thread(self._api, to.number).post(marker, compose, pull.head.sha if pull else None)
        if posted.url:
            print(f"{_OUTCOMES[posted.outcome]}: {posted.url}", file=sys.stderr)
        return posted.outcome == "superseded"

    def _pull_request(self) -> PullRequest | None:
        assert self._destination.number is not None
        try:
            return fetch_pull_request(self._api, self._destination.number)
        except RefusedError:
            return None  # If the comment is refused too, it says which permission to add.

    def _labelling(self, pull: PullRequest | None) -> Labelling | None:
        if pull is None or not self._destination.is_verdict:
            return None
        name = self._settings.accept_label
        labelling = last_labelling(self._api, pull.number, name) if pull.has_label(name) else None
        by = labelling.actor.login if labelling and labelling.actor else ""
        self._label = AcceptLabel(name, added=pull.has_label(name), by=by)
        return labelling

    @property
    def _is_forks_own_job(self) -> bool:
        own = self._destination.triggering_pull_request
        return bool(own and own.from_fork and has_summary())

    @contextmanager
    def _unless_read_only(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            if error.http_status != 403 or not self._is_forks_own_job:
                raise
            announce(
                "notice",
                "A fork's token cannot comment, so the report is in the job summary. "
                "The workflow for forks posts it, where the repository has one.",
            )
