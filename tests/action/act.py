"""Runs a shipped workflow under act, and tells the API server what its jobs do, as GitHub would."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

from tests.action.shipped import PLACEHOLDER, REUSABLE, ROOT
from tests.github.api_repository import REPOSITORY, zipped
from tests.github.api_server import Lag
from tests.github.upstream import git

_ACTION_FILES = ["action.yml", "action", "src", "templates"]
_STAND_INS = Path(__file__).parent / "stand_ins"


class Act:
    def __init__(self, program, folder, wheels, api, upstream):
        self.program, self.folder, self.wheels = program, folder, wheels
        self.api, self.upstream = api, upstream
        self.action = _copy_without_git(folder / "ci-bench")
        self.run_id = 100

    def run(self, workflow, event, *, token="actions-token", queued=(), lag=()):
        """`lag` says, for each read of the run's jobs, whether it shows them as still queued."""
        self.run_id += 1
        folder = self.folder / f"run-{self.run_id}"
        (folder / "artifacts").mkdir(parents=True)
        run = self.api.add_run(self.run_id, event=event.name)
        for name in queued:
            self.api.set_job(run, name, "queued")
        if not queued:  # GitHub lists a job that it skips, of which act says nothing.
            self.api.set_job(run, "measure ${{ matrix.name }}", "skipped")
        self.api.lags = [Lag(f"/{run.id}/jobs", self.api.snapshot(), list(lag))]
        checkout = self.upstream.check_out(event.commit, folder / "checkout")
        git(checkout, "switch", "-qc", "any")  # Or act warns at every step.
        log, jobs = [], {}
        with subprocess.Popen(
            self._command(workflow, event, folder, token),
            cwd=checkout,
            env={
                "PATH": f"{self.folder / 'job-python/bin'}:/usr/local/bin:/usr/bin:/bin",
                "HOME": str(self.folder),
                "ACT_DISABLE_VERSION_CHECK": "1",
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as act:
            for line in act.stdout:
                entry = json.loads(line) if line.startswith("{") else {"msg": line}
                log.append(f"[{entry.get('job', '').strip()}] {entry['msg'].rstrip()}")
                self._relay(entry, run, jobs, folder / "artifacts")
        run.status, run.conclusion = "completed", "success" if jobs else "skipped"
        return SimpleNamespace(
            run=run,
            status=act.returncode,
            log="\n".join(log),
            jobs=jobs,
            artifacts=folder / "artifacts",
        )

    def _relay(self, entry, run, jobs, artifacts):
        if "step" not in entry and "jobResult" not in entry:
            return
        # act numbers the jobs of a matrix, and GitHub does not.
        name = re.sub(r"-\d+$", "", entry["job"].strip().split("/", 1)[1])
        name = name.rpartition("Fleet/")[2]
        state = jobs[name] = entry.get("jobResult", jobs.get(name, "in_progress"))
        if "jobResult" in entry and name.startswith("measure "):
            made = name.replace("measure", "ci-bench", 1)
            paths = (path for path in (artifacts / made).rglob("*") if path.is_file())
            files = {str(path.relative_to(artifacts / made)): path.read_bytes() for path in paths}
            self.api.add_artifact(run, made, zipped(files))
        self.api.set_job(run, name, state)

    def _command(self, workflow, event, folder, token):
        text = workflow.read_text() + REUSABLE.read_text()
        actions = {PLACEHOLDER: self.action} | {
            uses: _STAND_INS / name
            for uses, name in re.findall(r"uses: (actions/([\w-]+)@\w+)", text)
        }
        variables = {
            "GITHUB_API_URL": self.api.url,
            "GITHUB_SERVER_URL": self.api.origin,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": self.run_id,
            "SHA_REF": event.commit,
            "CI_BENCH_LOCK_DIR": self.folder / "locks",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": self.wheels,
            "STAND_IN_ORIGIN": self.upstream.url,
            "STAND_IN_ARTIFACTS": folder / "artifacts",
        }
        return [
            *(self.program, event.name, "--json", "--workflows", workflow),
            *("--eventpath", event.environment(folder)["GITHUB_EVENT_PATH"]),
            *("--secret", f"GITHUB_TOKEN={token}", "--concurrent-jobs", "4"),
            *("--action-offline-mode", "--no-cache-server", "--no-skip-checkout"),
            *("--container-daemon-socket", "-"),
            *(
                f"--platform={label}=-self-hosted"
                for label in ("self-hosted", "ubuntu-latest", "ubuntu-24.04")
            ),
            *(f"--local-repository={uses}={path}" for uses, path in actions.items()),
            *(f"--env={name}={value}" for name, value in variables.items()),
        ]


def _copy_without_git(folder):
    folder.mkdir()
    for name in _ACTION_FILES:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, folder / name)
    reusable = folder / REUSABLE.relative_to(ROOT)
    reusable.parent.mkdir(parents=True)
    # act does not know GitHub's name for the workflow's own repository.
    reusable.write_text(REUSABLE.read_text().replace("uses: $/.\n", f"uses: {PLACEHOLDER}\n"))
    return folder
