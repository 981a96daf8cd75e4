"""Write samples/ with a release of ci-bench: `python -m tests.contract.write_samples CHECKOUT`.

The present samples are from release 0.1.0, commit 31cefc7. They stand for the files that users
have, so never write them again to make a test pass. Give a later release a folder of its own.
Only the name of the processor and this machine's paths are replaced in what the release wrote.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.contract.sample_project import (
    COSTS,
    LIBRARY,
    PROBE,
    RUNNER,
    SAMPLES,
    SUITES,
    make_sample_project,
    suite_ids,
)
from tests.github.api_repository import PULL_REQUEST, REPOSITORY
from tests.github.api_server import ApiServer


def write_samples(release, folder):
    project, commits = make_sample_project(folder)
    project.env["PYTHONPATH"] = str(release / "src")
    SAMPLES.mkdir(parents=True)

    def cli(*args):
        outcome = project.cli(*args)
        assert outcome.status in (0, 1), outcome.stdout + outcome.stderr
        return outcome

    def measure(*args):
        return cli(*args, "--runner", RUNNER).file

    for commit in commits[:-1]:
        project.git("switch", "-q", "--detach", commit)
        cli("record", measure("run", "benchmarks/bench_cost.py"))
    project.git("switch", "-q", "main")
    cli("record", shutil.copy(measure("run", "benchmarks", "tests"), SAMPLES / "run.json"))
    for arguments in SUITES.values():
        cli("record", measure("run", *arguments))
    rows = [
        f"{commit[:7]},2026-01-{day:02}T12:00:00Z,{cost / 100}\n"
        for day, (commit, cost) in enumerate(zip(commits, COSTS, strict=True), start=1)
    ]
    (SAMPLES / "timings.csv").write_text("".join(["commit,time,softmax (ms)\n", *rows]))
    cli("import", SAMPLES / "timings.csv")
    ignored = shutil.ignore_patterns(".*")
    shutil.copytree(project.root / ".ci-bench", SAMPLES / "store", ignore=ignored)
    (SAMPLES / "history.json").write_text(cli("history", "--format=json").stdout)

    project.git("switch", "-q", "-c", "change")
    project.write("mylib.py", LIBRARY.format(cost=COSTS[-1], changed=True))
    project.commit()
    for name, arguments in {
        "paired": ["verdicts", "--mode=paired", "--traces", folder / "traces"],
        "stored": ["benchmarks/bench_cost.py", "--mode=stored"],
    }.items():
        shutil.copy(measure("check", "--base=main", *arguments), SAMPLES / f"{name}.json")
    [suite_run] = (one for one in SAMPLES.glob("store/runs/*/*") if "SumAll" in one.read_text())
    shutil.copy(suite_run, SAMPLES / "sweep.json")

    cpu = json.loads(suite_run.read_text())["fingerprints"]["cpu/torch"]["cpu"]
    made_up = {cpu: "Example CPU", str(folder): "/home/user", str(release): "/opt/ci-bench"}
    for file in SAMPLES.rglob("*.json"):
        for name, stand_in in made_up.items():
            file.write_text(file.read_text().replace(name, stand_in))

    (SAMPLES / "reports").mkdir()
    for name in ("run", "sweep", "paired", "stored"):
        for suffix, flags in {
            "json": ["--format=json"],
            "csv": ["--format=csv"],
            "md": ["--format=markdown", "--template", PROBE],
        }.items():
            report = cli("report", SAMPLES / f"{name}.json", *flags).stdout
            (SAMPLES / "reports" / f"{name}.{suffix}").write_text(report)

    for suite, size in [("ops", "small"), ("ops", "full"), ("layers", "full")]:
        ids = suite_ids(project, suite, size, project.cli)
        (SAMPLES / f"{suite}-{size}.txt").write_text("".join(f"{one}\n" for one in sorted(ids)))

    with ApiServer() as api:
        project.env |= {"GITHUB_API_URL": api.url, "GITHUB_TOKEN": "actions-token"}
        publish = ["publish", SAMPLES / "paired.json", "--repo", REPOSITORY, "--pr", PULL_REQUEST]
        cli(*publish)
        (SAMPLES / "marker.txt").write_text(api.comments[0].body.splitlines()[0] + "\n")
        api.add_label("accept-slowdown")
        cli(*publish)
        (SAMPLES / "marker-accepted.txt").write_text(api.comments[0].body.splitlines()[0] + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write_samples(Path(sys.argv[1]).resolve(), Path(temporary).resolve())
