"""Files of every released format open whole, and damaged ones get a message."""

import json
import math
from pathlib import Path

import pytest

from ci_bench.errors import UsageError
from ci_bench.model import files
from ci_bench.model import files as disk
from ci_bench.model.comparison import Comparison
from ci_bench.model.run import Run
from ci_bench.model.summary import Summary
from tests.judge.simulated_pairs import measurement

SAMPLES = Path(__file__).with_name("samples")


def holds(now, released):
    """Fields may be added, but none lost or changed."""
    if isinstance(released, dict):
        return all(key in now and holds(now[key], value) for key, value in released.items())
    if isinstance(released, list):
        return len(now) == len(released) and all(map(holds, now, released))
    return now == released


@pytest.mark.parametrize("name", ["run-1", "summary-1", "imported-summary-1", "comparison-1"])
def test_a_released_file_opens_whole(name):
    content = (SAMPLES / f"{name}.json").read_bytes()
    opened = files.parse(content, name, Run, Summary, Comparison)
    assert holds(json.loads(files.serialise(opened)), json.loads(content))


def test_a_number_that_is_not_finite_survives_as_strict_json(tmp_path):
    run = Run(runner="box", measurements=[measurement([[math.nan, 2.0]])])
    disk.write_whole(tmp_path / "run.json", files.serialise(run))
    json.loads((tmp_path / "run.json").read_text(), parse_constant=pytest.fail)
    [read] = files.read_run(tmp_path / "run.json").measurements
    assert math.isnan(read.processes[0].seconds[0])
    assert read.median() == 2


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not valid UTF-8 JSON"),
        (b'{"format": "ci-bench/run", "runner": "bo', "not valid UTF-8 JSON"),
        (b"[" * 100_000, "recursion limit"),
        (b"[]", "not a ci-bench/run or ci-bench/comparison file"),
        (b'{"format": "ci-bench/run", "version": 2}', "version 2.*upgrade ci-bench"),
        (b'{"format": "ci-bench/run", "runner": "box"}', "damaged at measurements"),
        (b'{"format": "ci-bench/run", "commit": "../x"}', "damaged at commit"),
        (b" " * (2**20 + 1), "limit of 1 MiB"),
    ],
    ids=range(8),
)
def test_refusals(tmp_path, monkeypatch, content, words):
    monkeypatch.setattr(disk, "MAX_FILE_BYTES", 2**20)
    (tmp_path / "file.json").write_bytes(content)
    with pytest.raises(UsageError, match=words):
        files.read_result(tmp_path / "file.json")
