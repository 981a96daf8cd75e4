"""Plays a push, a slow pull request and its fix through the example workflow, under act.

act opens a socket towards a public address as it starts. So this is a program, to be run in a
network namespace that has only loopback. It saves what it saw, for test_under_act.py to judge.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from tests.action import small_project
from tests.action.shipped import EXAMPLE, PLACEHOLDER, ROOT
from tests.github import events
from tests.github.api_server import REPOSITORY, ApiServer
from tests.github.upstream import Upstream, git

_ACTION_FILES = [
    "action.yml",
    "action",
    "pyproject.toml",
    "README.md",
    "LICENSE",
    "src",
    "templates",
]


class Act:
    def __init__(self, program, folder, wheels, api, upstream):
        self.program, self.folder, self.wheels = program, folder, wheels
        self.api, self.upstream = api, upstream
        self.run_id = 100
        text = EXAMPLE.read_text()
        # The one change to the shipped file: this machine need not have a GPU.
        assert text.count("backends: cpu,cuda") == 1
        self.workflow = folder / "benchmarks.yml"
        self.workflow.write_text(text.replace("backends: cpu,cuda", "backends: cpu"))
        self.actions = {PLACEHOLDER: _copy_without_git(folder / "ci-bench")} | {
            uses: Path(__file__).parent / "stand_ins" / name
            for uses, name in re.findall(r"uses: (actions/([\w-]+)@\w+)", text)
        }

    def run(self, event):
        self.run_id += 1
        folder = self.folder / f"run-{self.run_id}"
        (folder / "artifacts").mkdir(parents=True)
        variables = {
            "GITHUB_API_URL": self.api.url,
            "GITHUB_SERVER_URL": self.api.origin,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": self.run_id,
            "SHA_REF": event.commit,
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": self.wheels,
            "STAND_IN_ORIGIN": self.upstream.url,
            "STAND_IN_ARTIFACTS": folder / "artifacts",
        }
        command = [
            *(self.program, event.name, "--workflows", self.workflow),
            *("--eventpath", event.environment(folder)["GITHUB_EVENT_PATH"]),
            *("--secret", "GITHUB_TOKEN=actions-token"),
            *("--action-offline-mode", "--no-cache-server", "--no-skip-checkout"),
            *("--container-daemon-socket", "-"),
            *(f"--platform={label}=-self-hosted" for label in ("self-hosted", "ubuntu-latest")),
            *(f"--local-repository={uses}={path}" for uses, path in self.actions.items()),
            *(f"--env={name}={value}" for name, value in variables.items()),
        ]
        done = subprocess.run(
            command,
            cwd=self.upstream.check_out(event.commit, folder / "checkout"),
            env={
                "PATH": f"{self.folder / 'job-python/bin'}:/usr/local/bin:/usr/bin:/bin",
                "HOME": str(self.folder),
                "ACT_DISABLE_VERSION_CHECK": "1",
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return {
            "commit": event.commit,
            "head": self.api.head,
            "main": self.upstream.tip("main"),
            "status": done.returncode,
            "log": done.stdout,
            "results": [json.loads(path.read_text()) for path in folder.glob("artifacts/*/*.json")],
            "comments": [asdict(comment) for comment in self.api.comments],
            "data": self._data_branch(),
        }

    def _data_branch(self):
        if not git(self.upstream.folder, "branch", "--list", "ci-bench-data"):
            return ""
        return git(self.upstream.folder, "ls-tree", "-r", "ci-bench-data")


def _copy_without_git(folder):
    folder.mkdir()
    for name in _ACTION_FILES:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, folder / name)
    return folder


def main(program, folder, wheels):
    if [name for _, name in socket.if_nameindex() if _is_up(name)] not in ([], ["lo"]):
        sys.exit("run this under `unshare -n`")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    job_python = folder / "job-python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", job_python], check=True)
    # The benchmark imports this, so it passes only in the job's own interpreter.
    (next(job_python.glob("lib/*/site-packages")) / "only_in_the_job.py").touch()
    benchmark = {"benchmarks/bench_total.py": "import only_in_the_job\n" + small_project.BENCHMARK}

    upstream = Upstream(folder)
    first = upstream.commit("main", small_project.FILES | benchmark)
    with ApiServer() as api:
        act = Act(program, folder, wheels, api, upstream)
        seen = {"push": act.run(events.push(upstream.commit("main", {"notes": ""})))}
        for name, passes in ("slow", 3), ("fixed", 1):
            api.head = upstream.commit("change", small_project.library(passes) | {name: ""})
            seen[name] = act.run(upstream.pull_request("change", stale_base=first))
    seen["job_packages"] = [path.stem for path in job_python.glob("lib/*/site-packages/[!_]*")]
    (folder / "seen.json").write_text(json.dumps(seen))


def _is_up(interface):
    return bool(subprocess.check_output(["ip", "link", "show", "dev", interface, "up"]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
