"""The examples of CONTRIBUTING.md, added to a copy of the source and then used."""

import shutil
import subprocess
import sys

import pytest

from ci_bench.model.files import read_result
from tests.docs.manual import CONTRIBUTING, ROOT, examples
from tests.scratch_project import Outcome

COMMAND = 'ci-bench() { "$0" -m ci_bench "$@"; }\n'


@pytest.fixture
def extended(project):
    copy = project.outside / "ci-bench"
    for folder in ("src", "templates"):
        shutil.copytree(ROOT / folder, copy / folder)
    for example in examples("python", [CONTRIBUTING]):
        comment, _, code = example.text.partition("\n")
        with (copy / comment.removeprefix("# ")).open("a", encoding="utf-8") as file:
            file.write(code)
    for example in examples("diff", [CONTRIBUTING]):
        apply = ["git", "apply", "--unidiff-zero"]
        subprocess.run(apply, input=example.text, text=True, cwd=copy, check=True)
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    project.commit()
    project.env["PYTHONPATH"] = str(copy / "src")
    return project


def test_the_additions_work(extended):
    for example in examples("sh", [CONTRIBUTING]):
        shell = ["bash", "-ec", COMMAND + example.text, sys.executable]
        subprocess.run(shell, cwd=extended.root, env=extended.env, check=True)

    [imported] = read_result(extended.root / "fib.json").measurements
    assert (imported.case.benchmark, imported.backend) == ("fib", "criterion")
    assert imported.median() == pytest.approx(50e-9)

    run = read_result(extended.root / "tanh.json")
    timed = [(one.case.benchmark, one.backend) for one in run.measurements if one.median()]
    assert sorted(timed) == [("Tanh", "cpu_serial")] * 2 + [("Tanh", "mlx_cpu")] * 2
    assert not run.caveats, "a result went unchecked"
    assert run.fingerprints["cpu_serial/torch"]["threads"] == "1"
    assert all("CPU time" in [metric.name for metric in one.metrics] for one in run.measurements)

    checked = Outcome(status=1, stdout="", stderr="", file=extended.root / "counting.json")
    [row] = checked.rows
    assert row["id"] == "benchmarks/counting.timeit::import counting; counting.count()"
    assert (row["method"], row["verdict"]) == ("paired", "slower")
    assert {one["name"]: one["verdict"] for one in row["metrics"]}["CPU time"] == "slower"
    assert "counting.py" in row["explanation"]["summary"]
