"""The input `import`."""

import json
from pathlib import Path

from ci_bench.model.files import read_result
from tests.github import events
from tests.importers.documents import google_benchmark, hyperfine
from tests.report.results import row


def leave(name, document):
    Path("build").mkdir(exist_ok=True)
    Path("build", name).write_text(json.dumps(document))


def test_a_file_is_recorded_and_then_judged_beside_the_projects_own(
    api, upstream, check_out, use_action, tmp_path, monkeypatch
):
    inputs = {"runner": "box", "import": "build/*.json"}
    check_out(base := upstream.tip("main"))
    leave("kernels.json", google_benchmark({"BM_gemm": [1]}))
    leave("tools.json", hyperfine({"convert": [1]}))
    step = use_action(events.push(base), **inputs)
    assert (step.status, "summing" in step.log) == (0, False), step.log

    upstream.commit("change", {"notes": ""})
    event = upstream.pull_request("change")
    monkeypatch.chdir(upstream.check_out(event.commit, tmp_path / "second"))
    leave("kernels.json", google_benchmark({"BM_gemm": [3]}))
    step = use_action(
        event, backends="cpu", check_args="--mode stored --threshold 70% --runners=2", **inputs
    )
    assert (step.status, step.outputs["regressions"]) == (1, "1"), step.log
    assert "gemm" in api.comments[0].body
    [file] = Path(step.outputs["results"]).iterdir()
    verdicts = {row.case.benchmark: row.verdict for row in read_result(file).rows}
    assert verdicts == {"summing": "new", "BM_gemm": "slower"}
    assert read_result(file).rows[-1].threshold == 0.7


def test_a_file_that_was_not_written_fails_the_job(api, upstream, check_out, use_action):
    upstream.commit("change", {"notes": ""})
    check_out((event := upstream.pull_request("change")).commit)
    step = use_action(event, fail_on="never", **{"import": "build/*.json"})
    assert step.status == 2
    assert "cannot read build/*.json" in step.log
    assert "no results" in api.comments[0].body


def test_a_job_of_its_own_joins_the_fleets_comment(fleet):
    fleet.finish(
        "kernels", row("BM_gemm", "slower", 2, backend="google-benchmark"), method="stored"
    )
    fleet.measure()
    assert "1 regression" in fleet.headline
    assert "google-benchmark (kernels)" in fleet.comment
