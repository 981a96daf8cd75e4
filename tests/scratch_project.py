"""A real git repository with benchmarks, driven through the real command."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from ci_bench.model.files import read_result
from ci_bench.report.exports import render_json
from ci_bench.report.view import build_report
from tests.forked_command import can_fork, run_forked

HEADER = "from ci_bench import Call, Metric, benchmark, lap, shared, skip\n"
HEALTHY = """
@benchmark(framework="python")
def healthy(device):
    return lambda: sum(range(2000))
"""
# Which library a side imported shows in a metric, whatever the clock does.
COSTED = """
import mylib

@benchmark(framework="python")
def costed(device):
    def call():
        sum(range(2000))
        return mylib.COST
    cost = Metric("cost", lambda result, seconds: result, unit="steps", higher_is_better=False)
    return Call(call, metrics=[cost])
"""


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    file: Path

    @property
    def result(self):
        assert self.file.exists(), self.stderr
        return read_result(self.file)

    @property
    def rows(self):
        return json.loads(render_json(build_report([self.result])))["rows"]

    def row(self, benchmark, backend=None):
        [row] = [
            row
            for row in self.rows
            if row["benchmark"] == benchmark and backend in (None, row["backend"])
        ]
        return row

    @property
    def caveats(self):
        return "\n".join(caveat.message for caveat in self.result.caveats)

    @property
    def cost_ratio(self):
        return round(self.row("costed")["metrics"][0]["ratio"], 6)

    def assert_refused(self, status, *words):
        lines = [line for line in self.stderr.splitlines() if not line.startswith("ci-bench [")]
        assert (self.status, len(lines), self.stdout) == (status, 1, ""), self.stderr
        assert all(word in lines[0] for word in words), lines[0]


class ScratchProject:
    def __init__(self, folder):
        self.outside = folder
        self.root = folder / "project"
        self.root.mkdir()
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("GITHUB_", "CI_BENCH_"))}
        self.env = kept | {"TMPDIR": str(self.temporary), "XDG_CACHE_HOME": str(folder / "cache")}
        self.env["CI_BENCH_LOCK_DIR"] = str(folder / "locks")
        # Each further seed costs a fork server, and so an import of torch in many a test.
        self.env["PYTHONHASHSEED"] = "1"
        self._results = 0
        self.git("init", "-q", "-b", "main")
        self.settings()

    def settings(self, text="", threshold="60%"):
        """Wide, so that no test depends on a quiet machine."""
        self.write("ci-bench.toml", f'threshold = "{threshold}"\n{textwrap.dedent(text)}')

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        return file

    def benchmarks(self, *sources, name="main"):
        text = HEADER + "\n".join(map(textwrap.dedent, sources))
        return self.write(f"benchmarks/bench_{name}.py", text)

    def git(self, *args, cwd=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "protocol.file.allow=always", *map(str, args)]
        return subprocess.check_output(command, cwd=cwd or self.root, text=True).strip()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def branch(self):
        """Commit what there is as base, and start a pull request."""
        commit = self.commit()
        self.git("switch", "-q", "-c", "change")
        return commit

    def start(self, *args, cwd=None, **options):
        command = [sys.executable, "-m", "ci_bench", *map(str, args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen(command, cwd=cwd or self.root, env=self.env, text=True, **pipes)

    def cli(self, *args, cwd=None):
        self._results += 1
        file = self.outside / f"result-{self._results}.json"
        saves = args[0] in ("run", "check", "compare") and "--output" not in args
        args = [*map(str, args), *(["--output", str(file)] if saves else [])]
        if can_fork(self.env):
            status, stdout, stderr = run_forked(args, cwd or self.root, self.env, timeout=600)
        else:
            process = self.start(*args, cwd=cwd)
            stdout, stderr = process.communicate(timeout=600)
            status = process.returncode
        assert "Traceback" not in stderr, stderr
        return Outcome(status, stdout, stderr, file)

    def run(self, *args):
        return self.cli("run", *args)

    def check(self, *args):
        return self.cli("check", "--base", "main", *args)
