"""A project's life on GitHub, played through the shipped workflows under act.

act opens a socket towards a public address as it starts. So this is a program, which
test_under_act.py runs in a network namespace that has only loopback.
"""

import json
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.action import small_project
from tests.action.act import Act
from tests.action.shipped import EXAMPLES, PLACEHOLDER
from tests.github import events
from tests.github.api_repository import FORK
from tests.github.api_server import ApiServer
from tests.github.upstream import Upstream, git

BENCHMARKS = EXAMPLES / "benchmarks.yml"
# The default machines, but this one need not have their GPUs.
SETTINGS = """
threshold = 0.5
[github]
deadline = 0
[github.fleet]
cuda-box = { labels = ["self-hosted", "cuda"], backend = "cpu" }
mac = { labels = ["self-hosted", "macOS"], backend = "cpu" }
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
MEASURING = {"measure cuda-box": "success", "measure mac": "success"}
HOSTED = {"plan": "success", "watch": "success", "publish": "success"}


class Story:
    def __init__(self, act):
        self.act, self.api, self.upstream = act, act.api, act.upstream
        # The benchmark imports this module, so it passes only in the job's own interpreter.
        benchmark = "import only_in_the_job\n" + small_project.BENCHMARK
        own = {"benchmarks/bench_total.py": benchmark, "ci-bench.toml": SETTINGS}
        own["requirements.txt"] = _wheel_of("only_in_the_job", act.folder).as_uri()
        self.first = self.upstream.commit("main", small_project.FILES | own)
        self.written = self.initialised()
        self.main = self.upstream.commit("main", {"notes": ""})

    def initialised(self):
        """The folder of the workflows that `init` writes for this project."""
        clone = self.upstream.check_out(self.first, self.act.folder / "clone")
        git(clone, "switch", "-qc", "main")
        command = [sys.executable, "-m", "ci_bench", "init", "--uses", PLACEHOLDER]
        subprocess.run(command, cwd=clone, check=True)
        return clone / ".github/workflows"

    def play(self, workflow, event, jobs, status=0, **options):
        """act exits 0 when it skips a job, so each scene names those that must have run."""
        queued = [name for name in jobs if name.startswith("measure")] + options.pop("offline", [])
        seen = self.act.run(workflow, event, queued=queued, **options)
        assert (seen.jobs, seen.status) == (jobs, status), f"{seen.log}\n{seen.jobs}"
        return seen

    def propose(self, passes, fork=False):
        files = small_project.library(passes) | {f"push-{self.act.run_id}": ""}
        self.api.head = self.upstream.commit("change", files)
        return self.upstream.pull_request("change", stale_base=self.first, fork=fork)

    def expect(self, state, headline):
        [comment] = self.api.comments
        first_line = comment.body.splitlines()[2]
        assert headline in first_line and self.api.head[:7] in first_line, comment.body
        assert self.api.status() == state, self.api.statuses

    def stored(self):
        return git(self.upstream.folder, "ls-tree", "-r", "--name-only", "ci-bench-data")

    def a_push_records_both_runners(self):
        seen = self.play(self.written / "baselines.yml", events.push(self.main), MEASURING | HOSTED)
        assert seen.log.count("Installed ci-bench in") == 1, "later jobs use the cached install"
        assert sum("summaries" in one and self.main in one for one in self.stored().split()) == 2
        assert (self.api.comments, self.api.statuses) == ([], [])

    def two_runners_merge_from_a_shallow_merge_checkout(self):
        self.slow = self.propose(passes=3)
        seen = self.play(self.written / "benchmarks.yml", self.slow, MEASURING | HOSTED)
        self.expect("failure", "2 regressions")
        assert seen.log.count(f"checked out {self.slow.commit}, commits: 1") == 3
        assert seen.log.count(f"checked out {self.main}, commits: 1") == 2
        assert seen.log.count("file=benchmarks/bench_total.py,line=5") == 2, seen.log
        for path in seen.artifacts.glob("*/*.json"):
            result = json.loads(path.read_text())
            assert result["base_commit"] == result["rows"][0]["baseline"]["commit"] == self.main

    def a_label_accepts_without_measuring(self):
        self.api.add_label("accept-slowdown")
        event = events.labelled(self.slow, "accept-slowdown")
        self.play(BENCHMARKS, event, {"plan": "success", "publish": "success"})
        self.expect("success", "2 accepted slowdowns")
        self.api.labels.clear()

    def an_offline_mac_is_pending_and_then_missing_in_the_reusable_workflow(self):
        jobs = {"measure cuda-box": "success"} | HOSTED
        event = self.propose(passes=1)
        (caller := self.act.folder / "caller.yml").write_text(CALLER)
        seen = self.play(caller, event, jobs, only="cuda-box", offline=["measure mac"])
        assert "the project is installed" in seen.log
        self.expect("pending", "Incomplete: mac pending")
        assert "cpu on cuda-box" in self.api.comments[0].body
        self.api.set_job(seen.run, "measure mac", "cancelled", step=None)
        self.play(
            BENCHMARKS, events.labelled(event, "any"), {"plan": "success", "publish": "success"}
        )
        self.expect("error", "Incomplete: mac missing")

    def a_fork_is_published_by_the_second_workflow(self):
        self.api.source = FORK
        before = self.api.comments[0].body
        jobs = MEASURING | {"plan": "success", "publish": "success"}
        seen = self.play(
            BENCHMARKS, self.propose(passes=1, fork=True), jobs, token="read-only-token"
        )
        assert (self.api.comments[0].body, self.api.status()) == (before, None)
        forks = self.written / "benchmarks-forks.yml"
        self.play(forks, events.workflow_run(seen.run, self.main), {"publish": "success"})
        self.expect("success", "No regressions: 2 same")

    def a_sweep_compares_a_ref_with_a_base(self):
        self.slowed = self.upstream.commit("slow", small_project.library(passes=3))
        choices = {"ref": "slow", "base": "main", "runners": "mac", "suite": "project"}
        event = events.dispatch(self.main, **choices, filter="summing", **{"pull-request": "7"})
        jobs = {"measure mac for sweep": "success"} | HOSTED | {"publish": "failure"}
        seen = self.play(EXAMPLES / "sweep.yml", event, jobs, status=1)
        files = sorted(path.name for path in (seen.artifacts / "sweep").iterdir())
        assert files == ["report.csv", "report.html", "report.json"]
        [row] = json.loads((seen.artifacts / "sweep/report.json").read_text())["rows"]
        assert (row["runner"], row["verdict"]) == ("mac", "slower")
        assert "1 regression" in self.api.comments[-1].body

    def a_dispatch_bisects(self):
        self.upstream.commit("slow", {"later": ""})
        event = events.dispatch(self.main, good="main", bad="slow", case="summing", runner="mac")
        seen = self.play(EXAMPLES / "bisect.yml", event, {"plan": "success", "bisect": "success"})
        assert self.slowed[:7] in seen.log.partition("Summary")[2], seen.log


def main(program, folder, wheels):
    if [name for _, name in socket.if_nameindex() if _is_up(name)] not in ([], ["lo"]):
        sys.exit("run this under `unshare -n`")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    job_python = folder / "job-python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", job_python], check=True)
    packages = next(job_python.glob("lib/*/site-packages"))
    with ApiServer() as api:
        story = Story(Act(program, folder, wheels, api, Upstream(folder)))
        story.a_push_records_both_runners()
        baselines = story.stored()
        story.two_runners_merge_from_a_shallow_merge_checkout()
        # So far init's workflows have installed it. The examples install nothing.
        (packages / "only_in_the_job.py").touch()
        story.a_label_accepts_without_measuring()
        story.an_offline_mac_is_pending_and_then_missing_in_the_reusable_workflow()
        story.a_fork_is_published_by_the_second_workflow()
        story.a_sweep_compares_a_ref_with_a_base()
        story.a_dispatch_bisects()
        assert story.stored() == baselines, "only the default branch may write baselines"
    assert [path.stem for path in packages.glob("[!_]*")] == ["only_in_the_job"]


def _wheel_of(module, folder):
    path, record = folder / f"{module}-1-py3-none-any.whl", f"{module}-1.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{module}.py", "")
        wheel.writestr(f"{record}/METADATA", f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
        wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{record}/RECORD", "")
    return path


def _is_up(interface):
    return bool(subprocess.check_output(["ip", "link", "show", "dev", interface, "up"]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
