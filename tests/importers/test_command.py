"""An imported run goes wherever a measured one does."""

import json

import pytest

from ci_bench.model.files import read_result
from tests.importers.documents import (
    COMMIT,
    FORMATS,
    action_data,
    asv,
    google_benchmark,
    hyperfine,
    pytest_benchmark,
)
from tests.in_process import run_in_process


@pytest.fixture
def cli(project):
    def cli(*args, **files):
        for name, document in files.items():
            (project.outside / name).write_text(json.dumps(document))
        return run_in_process(
            project, *(project.outside / one if one in files else one for one in args)
        )

    project.settings(threshold="2%")
    project.commit()
    return cli


def verdicts(cli, file):
    rows = json.loads(cli("report", file, "--format", "json").stdout)["rows"]
    return {row["benchmark"]: row["verdict"] for row in rows}


def test_two_imports_are_compared_and_reported(cli):
    for name, seconds in ("base", 1), ("head", 2):
        done = cli("import", "in", "--output", name, **{"in": hyperfine({"listing": [seconds]})})
        assert (done.status, done.stdout) == (0, "")
        assert "Imported 1 case of hyperfine" in done.stderr
    assert cli("compare", "base", "head", "--output", "judged").status == 1
    assert verdicts(cli, "judged") == {"listing": "slower"}
    for form in "terminal", "markdown", "csv", "html":
        assert "listing" in cli("report", "head", "--format", form).stdout
    assert cli("record", "head").status == 0
    cli("record", "raw", raw=hyperfine({"ls": [1]})).assert_refused(2, "ci-bench import")


def test_the_store_judges_an_import_with_bases_threshold(cli, project):
    def results(a, **more):
        return google_benchmark({"a": [a], "b": [a]} | more)

    for number in range(5):
        for _ in range(2):  # The second adds nothing.
            assert cli("import", "g", g=results(1 + number / 1000, gone=[1])).status == 0
    assert cli("import", "h", "--store", ".ci-bench", h=hyperfine({"other": [1]})).status == 0
    assert len(list(project.root.glob(".ci-bench/runs/*/*"))) == 6
    project.settings(threshold="90%")
    judged = cli("import", "g", "--base", "main", "--output", "out", g=results(1.1, b=[1], c=[1]))
    assert judged.status == 1
    assert verdicts(cli, "out") == {"a": "slower", "b": "same", "c": "new", "gone": "removed"}
    assert "loosens the threshold" in judged.stdout
    assert len(list(project.root.glob(".ci-bench/runs/*/*"))) == 6


def test_the_commit_is_the_flags_the_files_or_the_checkouts(cli, project):
    def commit(document, *flags):
        assert cli("import", "in", "--output", "../out", *flags, **{"in": document}).status == 0
        run = read_result(project.outside / "out")
        return run.commit, run.dirty

    head, named, nameless = project.commit(), asv({"time_a": [1]}), hyperfine({"a": [1]})
    project.settings(threshold="3%")
    assert commit(nameless) == (head, True)
    assert commit(named) == (COMMIT, False)
    assert commit(named | {"commit_hash": head[:8]}) == (head, False)
    assert commit(named, "--commit", "HEAD") == (head, False)
    assert not (project.root / ".ci-bench").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("asv --base main", "not of the checkout"),
        ("asv other --output out", "different commits"),
        ("asv --commit nowhere", "no whole commit id"),
        ("asv --output asv", "would overwrite"),
        ("asv --replace", "only for a history"),
        ("asv --suite x", "only a data.js has suites"),
        ("asv --threshold 5%", "need --base"),
        ("data --suite x --output out", "only 'Suite'"),
        ("data --output out --store kept", "a history goes into the store alone"),
    ],
)
def test_what_would_mislead_is_refused(cli, arguments, cause):
    times = {"time_a": [1]}
    files = {"asv": asv(times), "other": asv(times) | {"commit_hash": "b" * 40}}
    cli("import", *arguments.split(), **files, data=action_data(times)).assert_refused(2, cause)


@pytest.mark.parametrize("written", FORMATS)
def test_huge_names_and_parameters_stay_out_of_the_store_and_still_match(cli, project, written):
    def results(seconds):
        document = written({"time_" + "x" * 100_000: [seconds]})
        if written is pytest_benchmark:
            document["benchmarks"][0]["params"] = {"document": list(range(50_000))}
        return document

    assert cli("import", "in", "--output", "run", "--commit=HEAD", **{"in": results(1)}).status == 0
    assert cli("record", "run").status == 0
    if written is action_data:  # As a history, of which the second import must know every row.
        assert [cli("import", "in", **{"in": results(1)}).status for _ in range(2)] == [0, 0]
    assert sum(file.stat().st_size for file in project.root.glob(".ci-bench/*/*/*")) < 10_000
    assert cli("import", "in", "--base=main", "--commit=HEAD", **{"in": results(3)}).status == 1
