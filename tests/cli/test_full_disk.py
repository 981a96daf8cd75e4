"""A full disk is the machine's failure, and a wrong path is the user's."""

import errno
import os
from pathlib import Path

import pytest

from ci_bench.model.files import serialise
from tests.in_process import run_in_process
from tests.store.runs import run_at

FULL = Path("/dev/full")


@pytest.fixture
def run(project):
    file = project.outside / "run.json"
    file.write_bytes(serialise(run_at(0)))
    return file


@pytest.mark.parametrize(
    ("number", "status"), [(errno.ENOSPC, 3), (errno.EDQUOT, 3), (errno.EACCES, 2)]
)
@pytest.mark.parametrize("step", ["write_bytes", "mkdir"])
def test_the_output_and_the_store(project, run, monkeypatch, step, number, status):
    def fail(*args, **kwargs):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(Path, step, fail)
    run_in_process(project, "record", run).assert_refused(status, os.strerror(number))
    compared = run_in_process(project, "compare", run, run, "--output", "out.json")
    assert (compared.status, "add" in compared.stdout) == (status, True)


@pytest.mark.skipif(not FULL.exists(), reason="this system has no /dev/full")
@pytest.mark.parametrize("streams", [["stdout"], ["stdout", "stderr"]])
def test_the_standard_streams(project, run, streams):
    project.env.pop("PYTHONUNBUFFERED", None)
    with FULL.open("w") as full:
        process = project.start("report", run, "--format=json", **dict.fromkeys(streams, full))
        _, said = process.communicate()
    assert process.returncode == 3
    assert said is None or said.count("\n") == said.count("No space left") == 1


def test_a_benchmark_that_finds_the_disk_full_is_not_blamed(project):
    project.benchmarks(
        f"""
        @benchmark(framework="python")
        def saves(device):
            raise OSError({errno.ENOSPC}, "No space left on device")
        """
    )
    outcome = project.run()
    assert outcome.status == 3
    assert "a disk is full" in outcome.stderr
