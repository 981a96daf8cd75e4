"""Baselines and lasting regressions."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ci_bench.config.project import Project
from ci_bench.errors import CiBenchError, InfrastructureError, UsageError
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.api import Api, Identity, Purpose, connect
from ci_bench.github.job import Job, announce, write_summary
from ci_bench.model.comparison import Comparison, head_of
from ci_bench.model.record import Record
from ci_bench.model.run import Run
from ci_bench.store.store import is_branch, open_store

_SUMMARY_SHARE_BYTES = 100_000
_HEADING = "## Lasting regressions\n\n"


def record_baselines(
    results: Sequence[Run | Comparison], inputs: Inputs, job: Job, project: Project
) -> bool:
    """Only for the default branch. Recording a run twice changes nothing."""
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
        raise InfrastructureError(
            f"the baseline was not recorded in {inputs.store}: {error}"
            + (advice if is_branch(inputs.store) else "")
        ) from error
    print(f"Recorded {job.commit[:7]} in {inputs.store}")
    return True


def report_lasting_regressions(inputs: Inputs, job: Job, project: Project) -> None:
    # Late, so that the other stages do not wait a second for scipy.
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
        write_summary(render(_SUMMARY_SHARE_BYTES) + "\n")
    if project.settings.github.tracking_issue:
        api = connect(job.repository)
        if url := track(api, inputs.key, [group.key for group in groups], render(BODY_LIMIT_BYTES)):
            print(f"Updated the tracking issue: {url}")


BODY_LIMIT_BYTES = 56_000
"""What is left of GitHub's 65,536 beside the marker."""
_TITLE = "Lasting benchmark regressions"
_REMEMBERED = 500
_TRACKING = Purpose("update the tracking issue", "issues: write")


class _Issue(Record):
    number: int
    state: str
    body: str | None = None
    pull_request: dict[str, object] | None = None


def track(api: Api, key: str, regressions: Iterable[str], markdown: str) -> str | None:
    """`regressions` are lasting names for those in `markdown`. Returns the address, if it wrote.

    A closed issue is opened again only for a regression that it has never listed.
    """
    digests = [hashlib.sha256(one.encode()).hexdigest()[:12] for one in regressions]
    identity = Identity(api.client)
    marker = re.compile(rf"<!-- ci-bench regressions {re.escape(key)}:([0-9a-f ]*)-->")

    def look_and_write() -> str | None:
        issues = api.listed("issues", _Issue, _TRACKING, creator=identity.login, state="all")
        ours = ((one, marker.match(one.body or "")) for one in issues if one.pull_request is None)
        issue, told = next(((one, found[1].split()) for one, found in ours if found), (None, []))
        new = [one for one in digests if one not in told]
        listed = " ".join([*told, *new][-_REMEMBERED:])
        body = f"<!-- ci-bench regressions {key}: {listed} -->\n\n{markdown}"
        if issue is None:
            title = _TITLE if key == "default" else f"{_TITLE} ({key})"
            return _write(api, "POST", "issues", title=title, body=body) if new else None
        if new or (issue.state == "open" and (issue.body or "").strip() != body.strip()):
            return _write(api, "PATCH", f"issues/{issue.number}", body=body, state="open")
        return None

    return _TRACKING.attempt(look_and_write)


def _write(api: Api, verb: str, path: str, **fields: str) -> str:
    return str(api.request(verb, path, body=fields).get("html_url", ""))
