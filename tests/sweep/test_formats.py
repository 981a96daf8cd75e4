"""A sweep in the terminal, Markdown, CSV and JSON. UPDATE_GOLDEN=1 rewrites the saved outputs."""

import csv
import io
import json
import os
from pathlib import Path

import pytest
from rich.text import Text

from ci_bench.model.files import serialise
from ci_bench.report.comment import sweep_markdown
from ci_bench.report.exports import render_csv, render_json
from ci_bench.report.view import build_report
from ci_bench.report.wording import quantity
from tests.report.rendered import Page, terminal
from tests.report.results import SCENES, comparison, row, run
from tests.sweep.runs import FLEET, HOSTILE, HOSTILE_RUNS, many_cases, timed


@pytest.fixture
def screen(monkeypatch):
    """Prints to a terminal of some width, or to a log."""

    def printed(width, *results):
        monkeypatch.setenv("TTY_COMPATIBLE", "1" if width else "0")
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setenv("COLUMNS", str(width or 80))
        return "".join(f"{Text.from_ansi(line)}\n" for line in terminal(*results).splitlines())

    return printed


def markdown(*results, limit=None):
    return sweep_markdown(build_report(results), limit)


def csv_rows(*results):
    return list(csv.DictReader(io.StringIO(render_csv(build_report(results)))))


def document(*results):
    return json.loads(render_json(build_report(results)), parse_constant=pytest.fail)


@pytest.mark.parametrize("name", ["fleet.log.txt", "fleet.80.txt", "fleet.md"])
def test_output_matches_the_saved_file(screen, name):
    golden = Path(__file__).parent / "golden" / name
    output = markdown(*FLEET) if name.endswith("md") else screen(80 * ("80" in name), *FLEET)
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(output, encoding="utf-8")
    assert output == golden.read_text(encoding="utf-8")


def test_the_manual_shows_real_tables(screen):
    times = {"cpu": (1e-4, 5e-3, 0.34), "cuda": (2e-5, 8e-5, "oom")}
    cases = [
        timed("MatMul", backend, time, {"size": size})
        for backend in times
        for size, time in zip((256, 1024, 4096), times[backend], strict=True)
    ]
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
    assert screen(80, run(*cases)).startswith(manual.split("```text\n")[1].split("```")[0])


@pytest.mark.parametrize("width", [60, 80, 120])
def test_a_terminal_gets_every_number_within_its_width(screen, width):
    def numbers(text):
        return sorted(word for word in text.split() if word[0].isdigit())

    output = screen(width, *FLEET)
    assert max(map(len, output.splitlines())) <= width
    assert numbers(output) == numbers(screen(None, *FLEET))


@pytest.mark.parametrize("width", [None, 10, 80])
def test_names_are_never_cut_and_cannot_steer_the_terminal(screen, width):
    name = "a_long_name" * 40
    assert name in screen(width, run(timed(name, "cpu", 1), timed(name, "cuda", 2)))
    assert r"\x1b]0;t\x07\u202e" in screen(width, *HOSTILE_RUNS)
    assert screen(width, *HOSTILE_RUNS).replace("\n", "").isprintable()


@pytest.mark.parametrize(("kind", "traced"), [("oom", False), ("exception", True)])
def test_only_a_surprising_error_puts_its_traceback_under_the_tables(kind, traced):
    output = terminal(run(timed("a", "cpu", 1), timed("a", "cuda", kind)))
    assert (f"it was {kind}" in output, "a trace" in output) == (True, traced)


def test_users_text_stays_text_in_markdown():
    page = Page(markdown(*HOSTILE_RUNS))
    assert not {"img", "script", "em", "a"} & set(page.tags)
    assert (page.tags.count("table"), page.tags.count("tr")) == (2, 3 + 4)
    assert "</script><img src=x onerror=alert(1)> | `@team` *%{x}*" in page.text
    assert not [piece for piece in page.prose if "@team" in piece]


def test_markdown_keeps_to_its_limit_and_says_what_it_left_out():
    report = build_report([many_cases(200)])
    whole = sweep_markdown(report, None)
    assert sweep_markdown(report, len(whole.encode())) == whole
    for limit in (-1, 0, 30, 200, 500, 3000, len(whole.encode()) - 1):
        assert len(sweep_markdown(report, limit).encode()) <= max(limit, 0)
    page = Page(sweep_markdown(report, 8000))
    shown = page.tags.count("tr") - 2 - 50
    assert 0 < shown < 200
    assert f"Left out for lack of room: {200 - shown} rows of “Time for one call”" in page.visible


def test_only_a_sweep_gets_a_sweeps_tables():
    results = [*SCENES["lone_run"], *SCENES["clean"], FLEET[0]]
    tables = [sweep_markdown(build_report([result]), None) for result in results]
    assert [one is not None for one in tables] == [False, False, True]


def test_csv_has_a_tidy_row_for_each_case_backend_and_runner():
    rows = csv_rows(*FLEET)
    assert len(rows) == len({(one["id"], one["backend"], one["runner"]) for one in rows}) == 36
    [oom] = [one for one in rows if one["error_kind"]]
    assert (oom["backend"], oom["param.size"], oom["seconds"]) == ("mlx_cpu", "4096", "")
    assert json.loads(oom["params"]) == {"size": 4096}
    assert float(rows[0]["metric.compute throughput (FLOP/s)"]) == pytest.approx(
        2 * 256**3 / float(rows[0]["seconds"])
    )


def test_csv_of_a_comparison_has_its_verdicts():
    rows = {one["id"].partition("::")[2]: one for one in csv_rows(*SCENES["regressed"])}
    slower = rows["attention[length=1024]"]
    assert [slower[name] for name in ("verdict", "base_seconds", "ratio", "method")] == [
        *("slower", "0.00121", "1.34", "paired")
    ]
    assert float(slower["interval_low"]) < 1.34 < float(slower["interval_high"])
    assert rows["generate[prompt=512,batch=8]"]["metric.generation (tokens/s).verdict"] == "slower"


@pytest.mark.parametrize("text", ["=SUM(A1)", "+1+1", "-1+1", "@a", "\tx", " =1", "\n=1", HOSTILE])
def test_csv_holds_no_formula(text):
    [one] = csv_rows(run(timed(text, text, 1, {"p": text}, file=text), runner=text))
    named = ("id", "file", "benchmark", "backend", "runner", "param.p")
    assert {one[name][:2] for name in named} == {f"'{text[0]}"}


def test_csv_keeps_numbers_and_awkward_text():
    params = {"axis": -1, "tiny": -1e-9, "text": 'a,"b"\nc é'}
    [one] = csv_rows(run(timed("a", "cpu", 1, params, tokens=-2.5)))
    assert [one[f"param.{name}"] for name in params] == ["-1", "-1e-09", params["text"]]
    assert one["metric.generation (tokens/s)"] == "-2.5"


def test_json_has_the_averages_and_speed_ups():
    times = {"cpu": (4, 8, 100), "cuda": (1, 1, "oom")}
    found = document(
        run(*(timed("a", on, times[on][n], {"n": n}) for on in times for n in range(3)))
    )
    named = {"benchmark": "a", "runner": "gpu-box"}
    over = {"over": {"runner": "gpu-box", "backend": "cpu"}}
    average = named | {"file": "bench_torch.py", "cases": 2}
    assert found["averages"] == [
        average | {"backend": "cpu", "seconds": 6, "speed_ups": []},
        average | {"backend": "cuda", "seconds": 1, "speed_ups": [over | {"speed_up": 6}]},
    ]
    assert found["speed_ups"] == [
        named | over | {"id": f"bench_torch.py::a[n={n}]", "backend": "cuda", "speed_up": gain}
        for n, gain in enumerate((4, 8))
    ]
    assert document(run()) == {"rows": [], "not_benchmarked": [], "averages": [], "speed_ups": []}


def test_json_keeps_one_average_for_all_dtypes():
    times = {"float16": 1, "float32": 3}
    found = document(run(*(timed("a", "cpu", times[one], {"dtype": one}) for one in times)))
    assert [(one["seconds"], one["cases"]) for one in found["averages"]] == [(2, 2)]


def test_throughput_is_a_metric_whose_findings_mirror_the_time():
    head = timed("a", "cuda", 0.5, flops=3e9, bytes_moved=1e6)
    judged = row(head.case, "slower", 2, base=0.25, spread=0.5)
    [one] = document(comparison(judged, measurements=[head]))["rows"]
    shared = {"higher_is_better": True, "ratio": 0.5, "interval": [1 / 3, 1], "verdict": "slower"}
    shared["reason"] = None
    assert one["metrics"] == [
        shared | {"name": "compute throughput", "unit": "FLOP/s", "value": 6e9},
        shared | {"name": "memory throughput", "unit": "B/s", "value": 2e6},
    ]


def test_the_import_stands_after_the_throughputs():
    measured = timed("a", "cpu", 1e-3, flops=1e9)
    processes = [one.model_copy(update={"import_seconds": 0.1}) for one in measured.processes]
    [one] = document(run(measured.model_copy(update={"processes": processes})))["rows"]
    names = [metric["name"] for metric in one["metrics"]]
    assert names == ["first call", "compute throughput", "import"]


def test_a_call_that_did_no_work_has_no_throughput():
    [one] = document(run(timed("a", "cpu", 1e-8, flops=1e9, did_no_work=True)))["rows"]
    assert [metric["name"] for metric in one["metrics"]] == ["first call"]


def test_a_rate_takes_a_prefix():
    rates = [quantity(value, "B/s") for value in (0.5, 12, 999.7e6, 1.234e12, 5e18)]
    assert rates == ["0.500 B/s", "12.0 B/s", "1.00 GB/s", "1.23 TB/s", "5,000 PB/s"]


def test_the_command_prints_csv_and_html(project, tmp_path):
    files = [tmp_path / f"{result.runner}.json" for result in FLEET]
    for file, result in zip(files, FLEET, strict=True):
        file.write_bytes(serialise(result))
    printed = project.cli("report", *files, "--format", "csv")
    assert (printed.status, printed.stdout) == (0, render_csv(build_report(FLEET)))
    printed = project.cli("report", *files, "--format", "html")
    assert (printed.status, printed.stderr) == (0, "")
    assert printed.stdout.startswith("<!DOCTYPE html>")
