"""`bisect` on real repositories. Effects are huge, or show in a metric, whatever the clock does."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from ci_bench.bisect import revisions
from tests.in_process import run_in_process
from tests.measure.test_failures import eventually, is_gone
from tests.scratch_project import COSTED, HEADER
from tests.submodule import add_submodule, commit_cost

TIMED = """
import mylib

@benchmark(framework="python")
def timed(device):
    return lambda: sum(range(1000 * mylib.COST))
"""
RATED = """
import mylib

@benchmark(framework="python", params={"part": [0]})
def rated(device, part):
    rate = Metric("rate", lambda *_: 1 / mylib.COST[part], unit="ops", higher_is_better=True)
    return Call(lambda: sum(range(2000)), metrics=[rate])
"""


@pytest.fixture(autouse=True)
def _forked_workers(monkeypatch):
    """As for torch, without its import. A command that is started apart still spawns them."""
    monkeypatch.setattr(revisions, "modules_to_preload", lambda *_: ["json"])


def commit_costs(project, *costs, path="mylib.py", text="COST = {}"):
    commits = []
    for cost in costs:
        project.write(path, text.format(cost))
        commits.append(project.commit())
    return commits


def bisect(project, good, bad, *flags, cwd=None):
    return run_in_process(project, "bisect", f"--good={good}", f"--bad={bad}", *flags, cwd=cwd)


def slowdowns(project, good, bad, *flags, cwd=None):
    outcome = bisect(project, good, bad, "--format=json", *flags, cwd=cwd)
    assert outcome.status == 1, outcome.stdout + outcome.stderr
    document = json.loads(outcome.stdout)
    return [row for row in document["rows"] if row["outcome"]], document


def every_file(folder):
    """Git's own too: the index, refs, logs and the list of worktrees."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_benchmark_that_was_never_committed_finds_the_commit_and_nothing_is_touched(project):
    commits = commit_costs(project, 1, "1 / 0", 1, 50)
    project.benchmarks(TIMED)
    project.write("staged.py", "")
    project.git("add", "staged.py")
    project.write("mylib.py", "half an edit")
    before = every_file(project.root)
    outcome = bisect(project, commits[0], "HEAD", "-k", "timed", "--backend=cpu", "--runner=box")
    assert outcome.status == 1
    assert outcome.stdout.endswith(f"The slowdown came with {commits[3][:7]} Change\n")
    assert f"Against its parent, {commits[2][:7]}" in outcome.stdout
    assert f"{commits[1][:7]}: ZeroDivisionError" in outcome.stdout
    assert f"{commits[3][:7]} against {commits[2][:7]}" in outcome.stderr
    assert every_file(project.root) == before
    assert list(project.temporary.iterdir()) == []


def test_each_case_gets_its_own_answer_and_a_rate_counts_downwards(project):
    project.benchmarks(RATED)
    commits = commit_costs(project, (1, 1), (2, 1), (2, 4))
    rows, _ = slowdowns(project, commits[0], "main", "-k", "rated", "--param=part=0,1")
    assert [(row["id"][-8:], row["metric"], row["ratio"], row["commit"]) for row in rows] == [
        ("[part=1]", "rate", pytest.approx(1 / 4), commits[2]),
        ("[part=0]", "rate", pytest.approx(1 / 2), commits[1]),
    ]


def test_as_the_action_runs_it_in_a_shallow_clone_and_into_a_merge(project):
    project.benchmarks(COSTED)
    commit_costs(project, 1)
    project.git("tag", "-am", "Release", "v1")
    project.git("switch", "-qc", "feature")
    project.write("mylib.py", "COST = 3")
    project.git("commit", "-qam", "Ask @team about <b>this</b>")
    culprit = project.git("rev-parse", "HEAD")
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "-m", "Merge it", "feature")
    clone = project.outside / "clone"
    project.git("clone", "-q", "--depth=1", "--no-tags", project.root.as_uri(), clone)
    flags = ["--good=v1", "--bad=HEAD", "--format=markdown", "--device-id=0"]
    outcome = run_in_process(project, "bisect", *flags, cwd=clone)
    assert outcome.status == 1
    assert outcome.stdout.startswith(f"### The slowdown came with `{culprit[:7]}` Ask @&#8203;team")
    assert f"with the merge `{project.git('rev-parse', 'main')[:7]}` Merge it" in outcome.stdout
    assert "<b>" not in outcome.stdout
    assert project.git("tag", cwd=clone) == ""


def test_setup_gives_each_commit_of_a_subfolder_an_interpreter_and_builds_are_kept(project):
    log = project.outside / "builds"
    build = f"""
        grep -q broken cost && exit 7
        git rev-parse HEAD >> {log}
        printf '#!/bin/sh\\nCOST=%s exec {sys.executable} "$@"' "$(cat cost)" > python
        chmod +x python
    """
    project.write("one/build.sh", build)
    project.write("one/ci-bench.toml", 'threshold="60%"\nsetup="sh build.sh"\npython="./python"')
    project.write("one/mylib.py", "import os; COST = int(os.environ['COST'])")
    commits = commit_costs(project, 1, "broken", 3, path="one/cost", text="{}")
    project.write("one/benchmarks/bench_main.py", HEADER + COSTED)
    [row], document = slowdowns(project, commits[0], commits[2], cwd=project.root / "one")
    assert (row["outcome"], row["commit"]) == ("range", None)
    assert row["steps"][0]["commits"] == commits[1:]
    reason = "the setup command failed with status 7"
    assert document["skipped"] == [{"commit": commits[1], "reason": reason}]
    again = bisect(project, commits[0], commits[1], cwd=project.root / "one")
    again.assert_refused(3, f"bad, {commits[1][:7]}, cannot be built", reason)
    assert log.read_text().split() == [commits[0], commits[2]]
    assert not (project.root / "one/python").exists()
    assert not list((project.outside / "cache").rglob("bench_main.py"))


def test_a_submodule(project):
    submodule = add_submodule(project)
    project.benchmarks(COSTED)
    good = project.commit()
    commit_cost(project, submodule, 3)
    culprit = project.commit()
    outcome = bisect(project, good, "main")
    assert outcome.status == 1
    assert f"Commit {culprit}" in outcome.stdout
    assert "1.00 steps → 3.00 steps" in outcome.stdout
    assert "It moves the submodule mylib" in outcome.stdout


def test_an_edit_of_the_benchmark_is_no_slowdown_and_generated_versions_are_shared(project):
    project.write(".gitignore", "_version.py")
    project.write("_version.py", "")
    project.write("mylib.py", "import _version; from work import COST")
    project.benchmarks(COSTED)
    commits = commit_costs(project, 1, 3, path="benchmarks/work.py")
    project.benchmarks("from mylib import NEWER", name="newer")
    outcome = bisect(project, *commits, "-k", "costed")
    assert outcome.status == 0
    assert outcome.stdout.splitlines()[-1].startswith("No slowdown")
    assert "differ in benchmarks/work.py" in outcome.stdout
    assert "Left out, as bad cannot import them: benchmarks/bench_newer.py" in outcome.stdout


def test_a_benchmark_that_does_not_run_on_good_is_inconclusive(project):
    fork, _ = commit_costs(project, "PRICE", "COST", text="{} = 1")
    beside = project.git("commit-tree", "-p", fork, "-m", "Beside", f"{fork}^{{tree}}")
    project.benchmarks(COSTED)
    outcome = bisect(project, beside, "main")
    assert f"The search starts at {fork[:7]}" in outcome.stdout
    assert outcome.status == 4
    assert "it does not run on good: AttributeError" in outcome.stdout


def test_a_file_that_bad_cannot_import_is_inconclusive(project):
    commits = commit_costs(project, 1, "1.0")
    project.benchmarks(COSTED)
    project.benchmarks("from mylib import NEWER", name="newer")
    outcome = bisect(project, *commits)
    assert outcome.status == 4
    assert "it does not run on bad: ImportError" in outcome.stdout


def test_a_setup_that_installs_into_one_environment_is_refused_with_a_warning(project):
    environment = project.outside / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    install = f"""
        cd {environment}/lib/*/site-packages
        cp "$1/python/mylib.py" .
        mkdir -p mylib-1.dist-info
        echo '{{"url": "file://'$1'", "dir_info": {{}}}}' > mylib-1.dist-info/direct_url.json
    """
    project.write("install.sh", install)
    project.benchmarks(COSTED)
    commits = commit_costs(project, 1, 3, path="python/mylib.py")
    flags = ['--setup=sh install.sh "$PWD"', f"--python={environment}/bin/python"]
    outcome = bisect(project, *commits, *flags)
    outcome.assert_refused(2, "would both import mylib")
    assert "installed an old commit into your environment" in outcome.stderr


def test_ctrl_c_leaves_nothing_behind(project):
    started = project.outside / "started"
    waits = f"import time; open({str(started)!r}, 'w'); time.sleep(600)"
    commits = commit_costs(project, f"1; {waits}", 3)
    project.benchmarks(COSTED)
    before = every_file(project.root)
    process = project.start("bisect", "--good", commits[0], "--bad", commits[1])
    eventually(started.exists)
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    stdout, stderr = process.communicate()
    assert (process.returncode, stdout) == (130, "") and "Traceback" not in stderr
    assert family
    eventually(lambda: all(is_gone(one.pid) for one in family))
    assert every_file(project.root) == before
    assert list(project.temporary.iterdir()) == []


def test_ends_that_hold_no_commits_between_them_are_refused(project):
    project.benchmarks(COSTED)
    old, new = commit_costs(project, 1, 3)
    apart = project.git("commit-tree", "-m", "Apart", "HEAD^{tree}")
    bisect(project, new, "main").assert_refused(2, "are the same commit")
    bisect(project, new, old).assert_refused(2, "is an ancestor of --good")
    bisect(project, apart, new).assert_refused(2, "shares no history")
