"""The manual's main commands, word for word, on one project."""

import shlex
import shutil

from tests.docs.manual import calls, examples
from tests.in_process import run_in_process

SHOWN = [arguments for example in examples("sh") for arguments in calls(example.text)]
# A metric gives the verdict, whatever the clock does.
BENCHMARK = """
import mylib

@benchmark(framework="python", params={"length": [128]})
def projection(device, length):
    cost = Metric("cost", lambda result, seconds: mylib.COST, unit="steps", higher_is_better=False)
    return Call(lambda: sum(range(20 * length)), metrics=[cost])
"""


def test_from_a_first_run_to_the_commit_that_made_it_slower(project):
    def follow(line, status=0):
        program, *arguments = shlex.split(line)
        assert arguments in SHOWN, f"the manual no longer shows: {program} {shlex.join(arguments)}"
        outcome = run_in_process(project, *arguments)
        assert outcome.status == status, outcome.stdout + outcome.stderr
        return outcome.stdout

    project.settings('backend = ["cpu"]')
    project.benchmarks(BENCHMARK)
    project.write("mylib.py", "COST = 1")
    project.git("tag", "v1.2", project.commit())

    follow("ci-bench run --output run.json")
    follow("ci-bench record run.json --store branch:ci-bench-data")
    follow("ci-bench prune --store branch:ci-bench-data --keep-days 90 --dry-run")
    # They are the time, the cost, the memory, the first call and the import.
    assert "5 series" in follow("ci-bench history --store branch:ci-bench-data")
    follow("ci-bench dashboard --output site --store branch:ci-bench-data")
    assert "projection" in (project.root / "site/index.html").read_text(encoding="utf-8")

    follow("ci-bench run --param length=128,1024 --runner mac --output mac.json")
    shutil.copy(project.root / "run.json", project.root / "cuda.json")
    assert "cpu (mac)" in follow("ci-bench report mac.json cuda.json --format html")

    project.write("mylib.py", "COST = 1000")
    stored = "ci-bench check --base main --mode stored --store branch:ci-bench-data"
    assert "1 stored run" in follow(stored, status=1)
    assert "1 regression" in follow("ci-bench check --base main", status=1)

    project.git("commit", "-q", "-m", "Cost more", "mylib.py")
    assert "Cost more" in follow("ci-bench bisect --good v1.2 --bad main -k projection", status=1)
