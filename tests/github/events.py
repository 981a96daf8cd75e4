"""The parts of GitHub's event payloads that matter here, and the variables that go with them."""

import json
from dataclasses import dataclass

from tests.github.api_server import PULL_REQUEST, REPOSITORY

_OWN = {"full_name": REPOSITORY, "default_branch": "main"}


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
        }


def push(commit, branch="main"):
    ref = f"refs/heads/{branch}"
    return Event("push", ref, commit, {"ref": ref, "after": commit, "repository": _OWN})


def pull_request(*, merge, head, base, fork=False):
    source = {"full_name": "fork/project"} if fork else _OWN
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
