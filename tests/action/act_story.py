"""A project's life on GitHub, played through the shipped workflows under act.

act opens a socket towards a public address as it starts. So this is a program, which
test_under_act.py runs in a network namespace that has only loopback.
"""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pip

from tests.action import small_project
from tests.action.act import Act
from tests.action.shipped import PLACEHOLDER, RELEASED
from tests.github import events
from tests.github.api_repository import FORK
from tests.github.api_server import ApiServer
from tests.github.upstream import Upstream, git

# The default machines, but this one need not have their GPUs.
TWO_MACHINES = """
threshold = 0.5
[github.fleet]
cuda-box = { labels = ["self-hosted", "cuda"], backend = "cpu" }
mac = { labels = ["self-hosted", "macOS"], backend = "cpu" }
"""
ONE_MACHINE = """
threshold = 0.5
[github]
deadline = 0
[github.fleet]
hosted = { labels = "ubuntu-24.04", backend = "cpu" }
"""
CALLER = """
name: Caller
on: pull_request
jobs:
  benchmarks:
    uses: OWNER/ci-bench/.github/workflows/fleet.yml@v0
    with:
      install: echo "the project is $(echo installed)"
"""
ON_BOTH = ["measure cuda-box", "measure mac", "publish"]
ON_ONE = ["measure hosted", "publish"]


class Story:
    def __init__(self, act):
        self.act, self.api, self.upstream = act, act.api, act.upstream
        # The benchmark imports this module, so it passes only in the job's own interpreter.
        benchmark = "import only_in_the_job\n" + small_project.BENCHMARK
        own = {"benchmarks/bench_total.py": benchmark}
        own["requirements.txt"] = small_project.wheel_of("only_in_the_job", act.folder).as_uri()
        self.first = self.upstream.commit("main", small_project.FILES | own)

    def initialise(self, settings, *flags):
        """Commit the settings, and keep the workflows that `init` writes for them."""
        self.main = self.upstream.commit("main", {"ci-bench.toml": settings})
        clone = self.upstream.check_out(self.main, self.act.folder / f"clone-{self.main}")
        git(clone, "switch", "-qc", "main")
        command = [sys.executable, "-m", "ci_bench", "init", "--uses", PLACEHOLDER, *flags]
        subprocess.run(command, cwd=clone, check=True)
        self.written = clone / ".github/workflows"
        self.workflow = self.written / "benchmarks.yml"

    def play(self, workflow, event, jobs, failing=(), **options):
        """act exits 0 when it skips a job, so each scene names those that must have run."""
        queued = [name for name in jobs if name.startswith("measure")]
        seen = self.act.run(workflow, event, queued=queued, **options)
        ends = {name: "failure" if name in failing else "success" for name in jobs}
        assert (seen.jobs, seen.status) == (ends, bool(failing)), f"{seen.log}\n{seen.jobs}"
        return seen

    def propose(self, passes, fork=False):
        files = small_project.library(passes) | {f"push-{self.act.run_id}": ""}
        self.api.head = self.upstream.commit("change", files)
        return self.upstream.pull_request("change", stale_base=self.first, fork=fork)

    def expect(self, state, headline):
        comment = self.api.comments[0]
        first_line = comment.body.splitlines()[2]
        assert headline in first_line and self.api.head[:7] in first_line, comment.body
        assert self.api.status() == state, self.api.statuses

    def stored(self):
        return git(self.upstream.folder, "ls-tree", "-r", "--name-only", "ci-bench-data")

    def a_push_records_both_runners(self):
        seen = self.play(self.workflow, events.push(self.main), ON_BOTH)
        assert "with the packages for: base arrays\n" in seen.log, seen.log
        assert sum("summaries" in one and self.main in one for one in self.stored().split()) == 2
        assert (self.api.comments, self.api.statuses) == ([], [])

    def two_runners_merge_from_a_shallow_merge_checkout_despite_a_stale_reply(self):
        self.slow = self.propose(passes=3)
        seen = self.play(self.workflow, self.slow, ON_BOTH, lag=[True])
        self.expect("failure", "2 regressions")
        assert (len(self.api.comments), len(self.api.statuses)) == (1, 1)
        assert not self.api.lags[0].stale
        assert seen.log.count("Installed ci-bench in") == 1, "the measuring jobs have theirs"
        assert seen.log.count(f"checked out {self.slow.commit}, commits: 1") == 2
        assert seen.log.count(f"checked out {self.main}, commits: 1") == 1
        assert seen.log.count("file=benchmarks/bench_total.py,line=5") == 2, seen.log
        for path in seen.artifacts.glob("*/*.json"):
            result = json.loads(path.read_text())
            assert result["base_commit"] == result["rows"][0]["baseline"]["commit"] == self.main

    def a_title_or_another_label_starts_no_job(self):
        for event in events.edited(self.slow, "title"), events.labelled(self.slow, "any"):
            self.play(self.workflow, event, [])

    def a_label_accepts_without_measuring(self):
        self.api.add_label("accept-slowdown")
        self.play(self.workflow, events.labelled(self.slow, "accept-slowdown"), ["publish"])
        self.expect("success", "2 accepted slowdowns")
        self.api.labels.clear()

    def a_sweep_compares_with_a_base_on_one_of_the_machines(self):
        self.slowed = self.upstream.commit("slow", small_project.library(passes=3))
        choices = {"base": "main", "runners": "mac", "filter": "summing", "pull-request": "7"}
        event = events.dispatch(self.slowed, **choices)
        seen = self.play(self.workflow, event, ON_BOTH, failing=["publish"])
        files = sorted(path.name for path in (seen.artifacts / "sweep").iterdir())
        assert files == ["report.csv", "report.html", "report.json"]
        [row] = json.loads((seen.artifacts / "sweep/report.json").read_text())["rows"]
        assert (row["runner"], row["verdict"]) == ("mac", "slower")
        assert "1 regression" in self.api.comments.pop(1).body

    def a_merge_queue_gets_its_status(self):
        before = self.api.comments[0].body
        queued = self.upstream.commit("queue", small_project.library(passes=3))
        self.play(self.workflow, events.merge_group(queued, self.main), ON_ONE)
        assert (self.api.status(queued), self.api.comments[0].body) == ("failure", before)

    def a_dispatch_bisects(self):
        self.upstream.commit("slow", {"later": ""})
        choices = {"good": self.first, "bad": "slow", "case": "summing", "runner": "hosted"}
        event = events.dispatch(self.main, **choices)
        seen = self.play(self.written / "bisect.yml", event, ["plan", "bisect"])
        assert self.slowed[:7] in seen.log.partition("Summary")[2], seen.log

    def the_workflow_of_the_release_still_checks(self):
        self.play(RELEASED / "benchmarks.yml", self.propose(passes=3), ["plan", "watch", *ON_ONE])
        self.expect("failure", "1 regression")

    def a_fork_is_measured_by_the_reusable_workflow_and_published_by_the_second(self):
        self.api.source = FORK
        before, event = self.api.comments[0].body, self.propose(passes=1, fork=True)
        (caller := self.act.folder / "caller.yml").write_text(CALLER)
        seen = self.play(caller, event, ["plan", *ON_ONE], token="read-only-token")
        assert "the project is installed" in seen.log
        assert (self.api.comments[0].body, self.api.status()) == (before, None)
        forks = self.written / "benchmarks-forks.yml"
        self.play(forks, events.workflow_run(seen.run, self.main), ["publish"])
        self.expect("success", "No regressions: 1 same")


def main(program, folder, wheels):
    if [name for _, name in socket.if_nameindex() if _is_up(name)] not in ([], ["lo"]):
        sys.exit("run this under `unshare -n`")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    job_python = folder / "job-python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", job_python], check=True)
    packages = next(job_python.glob("lib/*/site-packages"))
    (packages / "pip").symlink_to(Path(pip.__file__).parent)  # ensurepip would take seconds.
    before = set(packages.iterdir())
    with ApiServer() as api:
        story = Story(Act(program, folder, wheels, api, Upstream(folder)))
        story.initialise(TWO_MACHINES)
        story.a_push_records_both_runners()
        baselines = story.stored()
        story.two_runners_merge_from_a_shallow_merge_checkout_despite_a_stale_reply()
        story.a_title_or_another_label_starts_no_job()
        story.a_label_accepts_without_measuring()
        story.a_sweep_compares_with_a_base_on_one_of_the_machines()
        story.initialise(ONE_MACHINE, "--forks", "--bisect")
        story.a_merge_queue_gets_its_status()
        story.a_dispatch_bisects()
        # So far init's workflows have installed it. The others install nothing.
        (packages / "only_in_the_job.py").touch()
        story.the_workflow_of_the_release_still_checks()
        story.a_fork_is_measured_by_the_reusable_workflow_and_published_by_the_second()
        assert story.stored() == baselines, "only the default branch may write baselines"
    assert set(packages.glob("[!_]*")) - before == {packages / "only_in_the_job.py"}


def _is_up(interface):
    return bool(subprocess.check_output(["ip", "link", "show", "dev", interface, "up"]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
