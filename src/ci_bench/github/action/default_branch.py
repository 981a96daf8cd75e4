"""Recording the default branch's runs as baselines, and reporting the regressions that last."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ci_bench.config.project import Project
from ci_bench.errors import CiBenchError, InfrastructureError, UsageError
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.api import Api, Operation, TokenOwner, connect
from ci_bench.github.destination import DEFAULT_KEY
from ci_bench.github.job import Job, announce, write_summary
from ci_bench.model.comparison import Comparison, head_of
from ci_bench.model.record import Record
from ci_bench.model.run import Run
from ci_bench.store.branch import BranchRuleError
from ci_bench.store.store import is_branch, open_store

_MAX_SUMMARY_BYTES = 100_000
_HEADING = "## Lasting regressions\n\n"
_ISSUE_TITLE = "Lasting benchmark regressions"
# The issue's marker lists the regressions that it has reported, up to this many.
_MAX_REMEMBERED = 500
# This leaves room for the marker within GitHub's limit of 65,536.
_ISSUE_LIMIT_BYTES = 56_000
_TRACKING = Operation("update the tracking issue", "issues: write")


def record_baselines(
    results: Sequence[Run | Comparison], inputs: Inputs, job: Job, project: Project
) -> bool:
    """Add the runs to the store if they are of the default branch, and return whether they are.

    Recording a run twice changes nothing.
    """
    if not results or not job.measures_default_branch:
        return False
    runs = list(map(head_of, results))
    for run in runs:
        if run.commit != job.commit:
            raise UsageError(
                f"the run of {run.runner} is of commit {run.commit}, not of this job's, "
                f"{job.commit}, so it cannot be a baseline"
            )
    try:
        with open_store(inputs.store, project.home) as store:
            store.add(runs)
    except InfrastructureError as error:
        advice = "; if the push was refused, add `contents: write` to the job's `permissions:`"
        may_lack_permission = is_branch(inputs.store) and not isinstance(error, BranchRuleError)
        raise InfrastructureError(
            f"the baseline was not recorded in {inputs.store}: {error}"
            + (advice if may_lack_permission else "")
        ) from error
    print(f"Recorded {job.commit[:7]} in {inputs.store}")
    return True


def report_lasting_regressions(inputs: Inputs, job: Job, project: Project) -> None:
    """List recent regressions that still hold in the job summary, and in the tracking issue."""
    # These are imported late, since only the jobs of the default branch install numpy.
    from ci_bench.history.changes import recent_regressions
    from ci_bench.history.command import load_history
    from ci_bench.history.report import render_history_markdown

    stored = replace(project, settings=project.settings.with_flags({"store": inputs.store}))
    try:
        groups = recent_regressions(load_history(stored))
    except CiBenchError as error:
        announce("warning", f"the history was not searched for regressions: {error}")
        return

    def render(limit: int) -> str:
        if not groups:
            return "No recent regression is still in force.\n"
        room = limit - len(_HEADING)
        return _HEADING + render_history_markdown(
            groups, repository_url=job.repository_url, limit=room
        )

    if groups:
        write_summary(render(_MAX_SUMMARY_BYTES) + "\n")
    if project.settings.github.tracking_issue:
        api = connect(job.repository)
        ids = [group.key for group in groups]
        if url := update_tracking_issue(api, inputs.key, ids, render(_ISSUE_LIMIT_BYTES)):
            print(f"Updated the tracking issue: {url}")


class _Issue(Record):
    number: int
    state: str
    body: str | None = None
    pull_request: dict[str, object] | None = None


def update_tracking_issue(
    api: Api, key: str, regressions: Iterable[str], markdown: str
) -> str | None:
    """Create or update the issue of lasting regressions. Return its URL if it has changed.

    `regressions` holds a stable id for each regression in `markdown`. A closed issue is reopened
    only for a regression that it has never listed.
    """
    digests = [hashlib.sha256(name.encode()).hexdigest()[:12] for name in regressions]
    owner = TokenOwner(api)
    marker = re.compile(rf"<!-- ci-bench regressions {re.escape(key)}:([0-9a-f ]*)-->")

    def find_issue() -> tuple[_Issue | None, list[str]]:
        for issue in api.paginate("issues", _Issue, _TRACKING, creator=owner.login, state="all"):
            if issue.pull_request is None and (match := marker.match(issue.body or "")):
                return issue, match[1].split()
        return None, []

    def look_and_write() -> str | None:
        issue, reported = find_issue()
        new = [digest for digest in digests if digest not in reported]
        listed = " ".join([*reported, *new][-_MAX_REMEMBERED:])
        body = f"<!-- ci-bench regressions {key}: {listed} -->\n\n{markdown}"
        if issue is None:
            title = _ISSUE_TITLE if key == DEFAULT_KEY else f"{_ISSUE_TITLE} ({key})"
            return _write_issue(api, "POST", "issues", title=title, body=body) if new else None
        if new or (issue.state == "open" and (issue.body or "").strip() != body.strip()):
            return _write_issue(api, "PATCH", f"issues/{issue.number}", body=body, state="open")
        return None

    return _TRACKING.attempt(look_and_write)


def _write_issue(api: Api, verb: str, path: str, **fields: str) -> str:
    return str(api.request(verb, path, body=fields).get("html_url", ""))
