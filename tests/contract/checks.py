"""Running the command, and comparing what it gives with what the release gave."""

import json

import pytest

from tests.in_process import run_in_process


def output_of(project, *args, status=0):
    outcome = run_in_process(project, *args)
    assert outcome.status == status, outcome.stdout + outcome.stderr
    return outcome.stdout


def rows_of(project, *files):
    return json.loads(output_of(project, "report", *files, "--format=json"))["rows"]


def read_json(file):
    return json.loads(file.read_text(encoding="utf-8"))


def write_json(file, document):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(document), encoding="utf-8")
    return file


def assert_keeps(now, released, path="$"):
    """Assert that `now` holds all of `released`. It may have further keys, and further metrics."""
    if isinstance(released, dict):
        assert isinstance(now, dict), path
        assert set(released) - set(now) == set(), f"{path} lost these fields"
        for key, value in released.items():
            assert_keeps(now[key], value, f"{path}.{key}")
    elif isinstance(released, list):
        assert isinstance(now, list), path
        if path.endswith(".metrics"):
            names = {one["name"] for one in released}
            now = [one for one in now if one["name"] in names]
        assert len(now) == len(released), path
        for index, (one, other) in enumerate(zip(now, released, strict=True)):
            assert_keeps(one, other, f"{path}[{index}]")
    elif isinstance(released, float):
        assert now == pytest.approx(released, rel=1e-6, abs=0), path
    else:
        assert (now, isinstance(now, bool)) == (released, isinstance(released, bool)), path
