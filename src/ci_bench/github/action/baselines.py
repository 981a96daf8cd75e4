"""What the default branch gets: its runs in the store, and word of regressions that last."""

from collections.abc import Sequence
from dataclasses import replace

from ci_bench.config.project import Project
from ci_bench.errors import CiBenchError, InfrastructureError, UsageError
from ci_bench.github import runner
from ci_bench.github.action.inputs import Inputs
from ci_bench.github.client import connect
from ci_bench.github.job import Job
from ci_bench.github.tracking_issue import BODY_LIMIT_BYTES, track
from ci_bench.model.comparison import Comparison, head_of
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
    from ci_bench.history.command import load_history
    from ci_bench.history.groups import recent_regressions
    from ci_bench.history.markdown import render_history_markdown

    stored = replace(project, settings=project.settings.with_flags({"store": inputs.store}))
    try:
        groups = recent_regressions(load_history(stored))
    except CiBenchError as error:
        runner.announce("warning", f"the history was not searched for regressions: {error}")
        return

    def render(limit: int) -> str:
        if not groups:
            return "No recent regression is still in force.\n"
        room = limit - len(_HEADING)
        return _HEADING + render_history_markdown(
            groups, repository_url=job.repository_url, limit=room
        )

    if groups:
        runner.write_summary(render(_SUMMARY_SHARE_BYTES) + "\n")
    if project.settings.github.tracking_issue:
        api = connect(job.repository)
        if url := track(api, inputs.key, [group.key for group in groups], render(BODY_LIMIT_BYTES)):
            print(f"Updated the tracking issue: {url}")
