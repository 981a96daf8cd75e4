"""A pull request whose measuring jobs are made up, for the stages that publish."""

import itertools
import re

from ci_bench.github.artifacts import SKIPPED
from ci_bench.model.files import serialise
from tests.github import events
from tests.github.api_repository import FORK, zipped
from tests.report.results import BASE, HEAD, comparison, row

SETTINGS = """
[github]
{}
[github.fleet]
box = {{ labels = ["self-hosted", "cuda"], backend = "cuda" }}
mac = {{ labels = ["self-hosted", "macOS"], backend = "mps" }}
"""


class FakeFleet:
    def __init__(self, api, use_action, folder):
        self._api, self._use_action, self._folder = api, use_action, folder
        self._run_ids = itertools.count(100)
        self.configure()
        self.push()

    def configure(self, lines=""):
        (self._folder / "ci-bench.toml").write_text(SETTINGS.format(lines))

    def from_a_fork(self):
        self._api.source = FORK
        self.push()

    def push(self):
        self._api.head = f"{len(self._api.runs) + 1:x}" * 40
        return self.new_run()

    def new_run(self):
        for run in self._api.runs.values():
            run.status = (
                "completed" if all(j["conclusion"] for j in run.jobs.values()) else run.status
            )
        self.run = self._api.add_run(next(self._run_ids))
        return self.run

    def job(self, name, state, **details):
        self._api.set_job(self.run, f"measure {name}", state, **details)

    def finish(self, name, *rows, **fields):
        runner, *shard = re.split("[ /]", name)
        fields = {"runner": runner, "shard": tuple(map(int, shard)) or None} | fields
        self.upload(
            name, zipped({"a.json": serialise(comparison(*rows or [row("fine")], **fields))})
        )

    def upload(self, name, packed):
        self.job(name, "success")
        return self._api.add_artifact(self.run, f"ci-bench {name.replace('/', ' of ')}", packed)

    def measure(self, *rows):
        self.finish("box", *rows)
        self.finish("mac")
        return self.stage("publish")

    def relabel(self, name="any"):
        """The run that a label starts, in which the measuring job is skipped."""
        self.new_run()
        self.job("${{ matrix.name }}", "skipped", step=None)
        action = "labeled" if name in self._api.labels else "unlabeled"
        return self.stage("publish", events.labelled(self.event, name, action))

    def skip(self, name):
        """The job finds that it has nothing to measure."""
        self.upload(name, zipped({"skipped.json": SKIPPED}))

    @property
    def event(self):
        fork = self._api.source == FORK
        return events.pull_request(merge=HEAD, head=self.run.head, base=BASE, fork=fork)

    def stage(self, stage, event=None, **inputs):
        run = self.run
        if self._api.source == FORK:
            action = "completed" if stage == "publish" else "in_progress"
            return self._use_action(
                events.workflow_run(run, BASE, action), 9000, stage=stage, **inputs
            )
        return self._use_action(event or self.event, run.id, run.attempt, stage=stage, **inputs)

    @property
    def comment(self):
        [comment] = self._api.comments
        return comment.body.partition("-->\n\n")[2]

    @property
    def headline(self):
        return self.comment.splitlines()[0]
