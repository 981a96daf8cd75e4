"""The checks that need only the workflow files and the settings."""

from collections.abc import Iterator, Sequence

from ci_bench.config.settings import GitHubSettings
from ci_bench.github.action.plan import expected_jobs
from ci_bench.github.destination import DEFAULT_KEY
from ci_bench.github.doctor.findings import Finding
from ci_bench.github.doctor.workflow_files import REUSABLE_STAGE, Use, labels_in
from ci_bench.setup.init.action_reference import UNKNOWN_REPOSITORY
from ci_bench.setup.init.workflows import matrix_entries

_WRITE_AGAIN = "delete the workflow and run `ci-bench init`"
_SCOPES = ("actions", "contents", "issues", "pull-requests", "statuses")


def check_files(uses: Sequence[Use], settings: GitHubSettings) -> Iterator[Finding]:
    if any(use.uses.startswith(UNKNOWN_REPOSITORY) for use in uses):
        yield Finding(
            "PROBLEM",
            "action",
            f"{UNKNOWN_REPOSITORY} is a placeholder",
            "push your copy of ci-bench, and run `ci-bench init --uses OWNER/REPO@COMMIT`",
        )
    if not any("pull_request" in use.events for use in uses):
        yield Finding(
            "PROBLEM", "events", "no workflow runs on pull_request", "run `ci-bench init`"
        )
    if not any(use.events.keys() & {"push", "schedule"} for use in uses):
        yield Finding("note", "events", "no workflow runs on push, so no baseline is recorded")
    problems = [one for use in uses for one in _check_permissions(use, settings)]
    yield from problems or [Finding("ok", "permissions", "each job has what its stage needs")]
    yield from _check_matrix(
        [use for use in uses if use.inputs.get("machine") and use.matrix], settings
    )
    for use in uses:
        yield from _check_label_events(use, settings)


def records_baselines(use: Use) -> bool:
    publishes = use.stage in ("watch", "publish", "both", REUSABLE_STAGE)
    return publishes and bool(use.events.keys() & {"push", "schedule"})


def store_branch(use: Use) -> str | None:
    store = use.inputs.get("store", "branch:ci-bench-data")
    return store.removeprefix("branch:") if store.startswith("branch:") else None


def _needed_permissions(use: Use, settings: GitHubSettings) -> dict[str, str]:
    needed = {"contents": "read"}
    if use.stage == REUSABLE_STAGE and use.condition:
        return needed  # The condition decides which of the file's events this job serves.
    on_pull_requests = bool(use.events.keys() & {"pull_request", "workflow_run"})
    decides = use.stage == "plan" or use.inputs.get("machine")
    if decides and on_pull_requests and settings.can_leave_out:
        needed["pull-requests"] = "read"
    reads_run = use.stage in ("watch", "publish", REUSABLE_STAGE) and not use.inputs.get("results")
    if reads_run:
        needed["actions"] = "read"
    if reads_run and (on_pull_requests or "merge_group" in use.events):
        needed["statuses"] = "write"
    if on_pull_requests and (reads_run or use.stage in ("publish", "both")):
        needed["pull-requests"] = "write"
    if records_baselines(use) and store_branch(use):
        needed["contents"] = "write"
    if records_baselines(use) and settings.tracking_issue and use.stage != "watch":
        needed["issues"] = "write"
    return needed


def _check_permissions(use: Use, settings: GitHubSettings) -> Iterator[Finding]:
    needed = _needed_permissions(use, settings).items()
    if lacking := [f"{scope}: {level}" for scope, level in needed if not use.grants(scope, level)]:
        lines = ", ".join(f"`{line}`" for line in lacking)
        if use.permissions is None:
            text = f"{use.place} names no permissions, so the repository's default decides"
            yield Finding("unknown", "permissions", text, f"give it `permissions:` with {lines}")
        else:
            fix = "add that to its `permissions:`"
            yield Finding("PROBLEM", "permissions", f"{use.place} lacks {lines}", fix)
    can_write = any(use.grants(scope, "write") for scope in _SCOPES)
    if use.stage == "measure" and "pull_request" in use.events and can_write:
        text = f"{use.place} runs a pull request's code with a token that can write"
        yield Finding("PROBLEM", "permissions", text, "leave it only `read` permissions")


def _check_matrix(uses: Sequence[Use], settings: GitHubSettings) -> Iterator[Finding]:
    """Compare the written-out matrix with the fleet, which says what stage publish waits for."""
    if not uses:
        return
    written = {str(entry.get("name")): entry for use in uses for entry in use.matrix}
    planned = {job.title: job for job in expected_jobs(DEFAULT_KEY, settings.fleet, [])}
    problems = [
        (f"the matrix has {name}, which github.fleet lacks", "give both the same machines")
        for name in written
        if name not in planned
    ]
    for title, job in planned.items():
        machine, entry = settings.fleet[job.runner], written.get(title)
        wanted = list(matrix_entries(job.runner, machine))[job.shard[0] - 1]
        if entry is None:
            problems.append((f"the matrix lacks {title}: `{wanted}`", _WRITE_AGAIN))
            continue
        container = entry.get("container", "")
        container = {"image": container} if container and isinstance(container, str) else container
        if (labels_in(entry.get("labels")), container) != (machine.labels, machine.job_container):
            problems.append((f"github.fleet has {title} otherwise: `{wanted}`", _WRITE_AGAIN))
    for text, fix in problems:
        yield Finding("PROBLEM", "matrix", text, fix)
    if not problems:
        yield Finding("ok", "matrix", f"it has the fleet's machines: {', '.join(planned)}")


def _check_label_events(use: Use, settings: GitHubSettings) -> Iterator[Finding]:
    """Check that the events which the settings rely on are not kept from starting the job."""
    if "pull_request" not in use.events:
        return
    label = {"publish": settings.accept_label, "measure": settings.only_label}.get(use.stage)
    if label and "github.event.label" in use.condition:
        named = "'{}'".format(label.replace("'", "''"))
        if named.casefold() not in use.condition.casefold():
            text = f"the label {label} does not start {use.place}"
            yield Finding("PROBLEM", "events", text, _WRITE_AGAIN)
    trigger = use.events["pull_request"]
    types = trigger.get("types", ()) if isinstance(trigger, dict) else ()
    if use.stage == "measure" and not settings.drafts and "ready_for_review" not in types:
        text = f"drafts are left out, and marking one as ready does not start {use.place}"
        yield Finding("PROBLEM", "events", text, "add ready_for_review to the event's `types`")
