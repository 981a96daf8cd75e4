"""The parts of GitHub's event payloads that matter here, and the variables that go with them."""

import json
from dataclasses import dataclass, replace

from tests.github.api_repository import FORK, PULL_REQUEST, REPOSITORY

_OWN = {"full_name": REPOSITORY, "default_branch": "main"}
_MAIN = "refs/heads/main"


@dataclass(frozen=True)
class Event:
    name: str
    ref: str
    commit: str
    payload: dict

    def environment(self, folder):
        path = folder / "event.json"
        path.write_text(json.dumps(self.payload))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": self.name,
            "GITHUB_EVENT_PATH": str(path),
            "GITHUB_REF": self.ref,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SHA": self.commit,
            "GITHUB_WORKFLOW_REF": f"{REPOSITORY}/.github/workflows/benchmarks.yml@{self.ref}",
        }


def push(commit, branch="main"):
    ref = f"refs/heads/{branch}"
    return Event("push", ref, commit, {"ref": ref, "after": commit, "repository": _OWN})


def pull_request(*, merge, head, base, fork=False):
    source = {"full_name": FORK} if fork else _OWN
    payload = {
        "action": "synchronize",
        "number": PULL_REQUEST,
        "repository": _OWN,
        "pull_request": {
            "number": PULL_REQUEST,
            "head": {"sha": head, "ref": "change", "repo": source},
            "base": {"sha": base, "ref": "main", "repo": _OWN},
        },
    }
    return Event("pull_request", f"refs/pull/{PULL_REQUEST}/merge", merge, payload)


def labelled(event, name, action="labeled"):
    label = {"name": name}
    pull = event.payload["pull_request"] | {"labels": [label] * (action == "labeled")}
    changes = {"action": action, "label": label, "pull_request": pull}
    return replace(event, payload=event.payload | changes)


def edited(event, what):
    return replace(
        event, payload=event.payload | {"action": "edited", "changes": {what: {"from": "old"}}}
    )


def merge_group(head, base):
    ref = f"refs/heads/gh-readonly-queue/main/pr-{PULL_REQUEST}-{base}"
    group = {"head_sha": head, "head_ref": ref, "base_sha": base, "base_ref": _MAIN}
    payload = {"action": "checks_requested", "merge_group": group, "repository": _OWN}
    return Event("merge_group", ref, head, payload)


def workflow_run(run, main, action="completed"):
    payload = {"action": action, "workflow_run": run.describe(), "repository": _OWN}
    return Event("workflow_run", _MAIN, main, payload)


def dispatch(main, **inputs):
    return Event("workflow_dispatch", _MAIN, main, {"inputs": inputs, "repository": _OWN})
