"""A generated git repository, with the branches `main` and `change`."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accuracy.cases import Case
from benchmarks.accuracy.library import library_source
from benchmarks.accuracy.scenarios import Scenario


@dataclass(frozen=True)
class PullRequest:
    scenario: Scenario
    cases: Sequence[Case]
    path: Path

    def create(self, benchmark_files: Mapping[str, str]) -> None:
        """Leaves `change` checked out. Only the library differs between the branches."""
        for name, text in {".gitignore": "__pycache__/\n", **benchmark_files}.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("init", "--quiet", "--initial-branch=main")
        self._commit_library("Add the library", head=False)
        self.git("switch", "--quiet", "--create", "change")
        self._commit_library("Tidy the library", head=True)

    def git(self, *arguments: str) -> None:
        identity = ["-c", "user.name=ci-bench", "-c", "user.email=ci-bench@example.invalid"]
        no_settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        environment = self.scenario.environment | no_settings
        subprocess.run(["git", *identity, *arguments], cwd=self.path, env=environment, check=True)

    def _commit_library(self, message: str, *, head: bool) -> None:
        source = library_source(self.scenario, self.cases, head=head)
        (self.path / "workloads.py").write_text(source)
        self.git("add", ".")
        self.git("commit", "--quiet", "--message", message)
