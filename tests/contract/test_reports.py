"""What scripts and templates read from the files that the release saved."""

import csv
import io
import json
import re

import pytest

from tests.contract.checks import assert_keeps, output_of, read_json, rows_of, write_json
from tests.contract.sample_project import PROBE, SAMPLES

RESULTS = ["run", "sweep", "paired", "stored"]
BLOCKS = "headline errors absences status regressions outputs caveats reproduce details footer"
ERROR_KINDS = ["exception", "oom", "unsupported", "crash", "timeout", "unavailable", "wrong-result"]


def report(project, name, *flags):
    return output_of(project, "report", SAMPLES / f"{name}.json", *flags)


def released(name):
    return (SAMPLES / "reports" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", RESULTS)
def test_json_has_every_field_and_value(project, name):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    now = json.loads(report(project, name, "--format=json"), parse_constant=refuse)
    assert_keeps(now, json.loads(released(f"{name}.json")))


@pytest.mark.parametrize("name", RESULTS)
def test_csv_has_every_column_and_cell(project, name):
    now, before = (
        list(csv.DictReader(io.StringIO(text)))
        for text in (report(project, name, "--format=csv"), released(f"{name}.csv"))
    )
    assert_keeps(now, before)


@pytest.mark.parametrize("name", RESULTS)
def test_a_template_sees_every_variable_field_and_filter(project, name):
    now = report(project, name, "--format=markdown", "--template", PROBE).splitlines()
    assert [line for line in released(f"{name}.md").splitlines() if line not in now] == []


def test_a_template_can_extend_each_block(project):
    blocks = "".join(
        f"{{% block {name} %}}\nstart of {name}\n\n{{{{ super() }}}}\n{{% endblock %}}\n"
        for name in BLOCKS.split()
    )
    project.write("comment.j2", '{% extends "comment.md.j2" %}\n' + blocks)
    project.settings('template = "comment.j2"')
    parts = re.split(r"start of (\w+)", report(project, "paired", "--format=markdown"))
    held = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert set(held) == set(BLOCKS.split())
    for block, text in {
        "headline": "2 regressions, 1 new error",
        "errors": "`broken`",
        "status": "box",
        "regressions": "`grown[length=128]`",
        "outputs": "`answer`",
        "caveats": "dropped",
        "reproduce": "ci-bench check",
        "details": "`shrunk`",
    }.items():
        assert text in held[block], block


@pytest.mark.parametrize("form", ["terminal", "markdown", "html"])
def test_each_format_for_people_shows_the_results_of_several_files(project, form):
    text = report(project, "paired", SAMPLES / "stored.json", f"--format={form}")
    assert [name for name in ("grown", "broken", "costed") if name not in text] == []


def test_every_kind_of_error_is_read_from_a_file(project):
    run = read_json(SAMPLES / "run.json")
    first = run["measurements"][0]
    run["measurements"] = [
        first
        | {"case": first["case"] | {"id": kind}, "processes": []}
        | {"error": {"kind": kind, "message": "it failed"}}
        for kind in ERROR_KINDS
    ]
    rows = rows_of(project, write_json(project.outside / "errors.json", run))
    assert {row["id"]: row["error"]["kind"] for row in rows} == {one: one for one in ERROR_KINDS}
