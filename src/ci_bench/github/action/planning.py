"""The stage that decides whether to measure, and on which machines."""

import json
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ci_bench.config.project import Project
from ci_bench.config.settings import GitHubSettings
from ci_bench.github import runner
from ci_bench.github.action.fleet import matrix, narrowed
from ci_bench.github.action.inputs import Inputs
from ci_bench.github.api import Api
from ci_bench.github.client import connect
from ci_bench.github.job import Job, PullRequest
from ci_bench.github.pull_request import changed_paths, fetch_pull_request

DRAFT = "it is a draft"


def plan(inputs: Inputs, job: Job, project: Project) -> None:
    settings = project.settings.github
    fleet = narrowed(settings.fleet, inputs.runners, inputs.backends)
    entries = matrix(inputs.key, fleet)
    if reason := _why_not_now(job, settings):
        print(f"Not measuring: {reason}.")
        entries = []
    runner.set_output("matrix", json.dumps(entries))


def why_excluded(api: Api, pull: PullRequest, settings: GitHubSettings) -> str | None:
    if pull.draft and not settings.drafts:
        return DRAFT
    if settings.only_label and not pull.has_label(settings.only_label):
        return f"it lacks the label {settings.only_label}"
    if settings.only_paths:
        changed = changed_paths(api, pull.number)
        if changed is not None and not any(_counts(one, settings.only_paths) for one in changed):
            return "it changes none of the paths in only-paths"
    return None


def _why_not_now(job: Job, settings: GitHubSettings) -> str | None:
    event = job.event
    if event.pull_request is None:
        return None
    if event.label:
        asks = event.label.name.casefold() == (settings.only_label or "").casefold()
        if event.action != "labeled" or not asks:
            return "only a label changed"
    if event.action == "edited" and "base" not in event.changes:
        return "only the title or the description changed"
    if settings.drafts and not settings.only_label and not settings.only_paths:
        return None
    # As it is now, which is how stage publish will see it. A re-run repeats the old event.
    api = connect(job.repository)
    return why_excluded(api, fetch_pull_request(api, event.pull_request.number), settings)


def _counts(path: str, patterns: Sequence[str]) -> bool:
    """The last pattern that matches decides. With only `!` patterns, all else counts."""
    for pattern in reversed(patterns):
        bare = pattern.removeprefix("!").removeprefix("./").strip("/")
        forms = (bare, f"{bare}/*", bare.replace("**/", ""))
        if bare in ("", ".") or any(fnmatchcase(path, form) for form in forms):
            return not pattern.startswith("!")
    return all(pattern.startswith("!") for pattern in patterns)
