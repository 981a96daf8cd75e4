"""A repository as GitHub holds it, with a pull request's refs, and checkouts as a job gets them."""

import os
import subprocess

from tests.github import events
from tests.github.api_repository import PULL_REQUEST

_ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_IDENTITY = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]


def git(folder, *arguments):
    command = ["git", *_IDENTITY, *map(str, arguments)]
    return subprocess.check_output(
        command, cwd=folder, env=os.environ | _ISOLATED, text=True
    ).strip()


class Upstream:
    def __init__(self, folder):
        self.folder = folder / "upstream"
        self.url = self.folder.as_uri()
        git(folder, "init", "-qb", "main", self.folder)
        git(self.folder, "config", "uploadpack.allowAnySHA1InWant", "true")

    def commit(self, branch, files):
        """A new branch starts from main."""
        if git(self.folder, "branch", "--list", branch):
            git(self.folder, "switch", "-q", branch)
        elif branch != "main":
            git(self.folder, "switch", "-qc", branch, "main")
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        git(self.folder, "add", "--", *files)
        git(self.folder, "commit", "-qm", f"Change {', '.join(files)}")
        return self.tip(branch)

    def tip(self, ref):
        return git(self.folder, "rev-parse", ref)

    def pull_request(self, branch, stale_base=None, fork=False):
        git(self.folder, "switch", "-q", "--detach", "main")
        git(self.folder, "merge", "-q", "--no-ff", "--no-edit", branch)
        git(self.folder, "update-ref", f"refs/pull/{PULL_REQUEST}/merge", "HEAD")
        base = stale_base or self.tip("main")
        return events.pull_request(
            merge=self.tip("HEAD"), head=self.tip(branch), base=base, fork=fork
        )

    def check_out(self, commit, folder, shallow=True):
        git(folder.parent, "init", "-q", folder)
        git(folder, "remote", "add", "origin", self.url)
        git(folder, "fetch", "-q", "--no-tags", *["--depth=1"] * shallow, "origin", commit)
        git(folder, "switch", "-q", "--detach", commit)
        return folder
