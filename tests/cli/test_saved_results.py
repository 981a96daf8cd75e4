"""From `run` through `compare` to `report`, as a script would."""

import json

from tests.scratch_project import COSTED


def test_two_runs_are_compared_and_reported_in_every_format(project):
    project.env["PYTHONIOENCODING"] = "ascii"
    project.benchmarks(COSTED)
    project.write("mylib.py", "COST = 1")
    base = project.run()
    project.write("mylib.py", "COST = 50")
    compared = project.cli("compare", base.file, project.run().file)
    assert (compared.status, compared.cost_ratio) == (1, 50)

    def report(*flags):
        outcome = project.cli("report", compared.file, *flags)
        assert (outcome.status, outcome.stderr) == (0, "")
        return outcome.stdout

    assert report() == compared.stdout
    assert json.loads(report("--format", "json"))["rows"] == compared.rows
    assert "1 regression" in report("--format", "markdown").splitlines()[0]
    project.write("mine.md.j2", "Our own words")
    project.settings('template = "mine.md.j2"')
    assert report("--format", "markdown") == "Our own words\n"
