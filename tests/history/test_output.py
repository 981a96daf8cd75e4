import io
import json
import math

import pytest

from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.history.command import Filters, load_history
from ci_bench.history.report import print_history, render_history_json, render_history_markdown
from ci_bench.model.run import MetricSpec
from tests.history.series import daily_runs, history_of, record, run_on_day
from tests.report.rendered import Page
from tests.store.runs import commit_id, measured

STEP = [0.001] * 8 + [0.0013] * 8
SITE = "https://github.com/owner/name"
HOSTILE = "a|b @team <img src=x> `c` [red]\x1b[2J\n# title"


def terminal(history):
    file = io.StringIO()
    print_history(history, file)
    return file.getvalue()


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Three commits, each of which slows 40 cases."""
    cases = {f"case{n}": [1] * (6 + n % 3 * 4) + [2 + n] * (14 - n % 3 * 4) for n in range(120)}
    return history_of(tmp_path_factory.mktemp("crowded"), daily_runs(**cases))


def test_the_command_prints_data_to_stdout_and_caveats_to_stderr(project):
    series = [("add", "cpu"), ("mul", "cpu"), ("mul", "cuda")]
    runs = [
        run_on_day(day, *(measured(name, value, backend=on) for name, on in series), runner=runner)
        for day, value in enumerate([1] * 8 + [2] * 8)
        for runner in ("box", "mac")
    ]
    record(project.outside, [*runs, run_on_day(0, dirty=True)])
    filters = "-k", "mul", "--backend", "mps,cpu", "--runner", "box"
    outcome = project.cli("history", "--store", "../.ci-bench", *filters, "--format", "json")
    [change] = json.loads(outcome.stdout)["changes"]
    promised = {"benchmark": "mul", "params": {}, "backend": "cpu", "runner": "box"}
    commits = {"commit": commit_id(8), "range": [commit_id(7), commit_id(8)]}
    assert change.items() >= (promised | commits).items()
    assert (outcome.status, change["ratio"]) == (0, pytest.approx(2))
    assert "uncommitted" in outcome.stderr


def test_a_filter_is_read_as_it_is_for_a_check(tmp_path):
    def kept(*patterns):
        timelines = load_history(project, Filters(patterns)).timelines
        return {one.case.benchmark for one in timelines}

    record(tmp_path, daily_runs(add=[1], mul=[1], MUL=[1]))
    project = Project.find(tmp_path)
    assert (kept("mul"), kept("Mul"), kept("not mul")) == ({"mul"}, {"mul", "MUL"}, {"add"})
    with pytest.raises(UsageError, match=r"did you mean add\?"):
        kept("addd")


def test_an_empty_store_says_so(tmp_path):
    history = history_of(tmp_path, [])
    assert json.loads(render_history_json(history)) == {"changes": []}
    assert "holds no usable run" in history.caveats[0].message


def test_the_terminal_gives_commit_range_size_and_cause(tmp_path):
    runs = [
        run_on_day(day, measured("add", value), torch="2.9" if day >= 16 else "2.8")
        for day, value in enumerate(STEP + [0.001] * 8)
    ]
    short = {day: commit_id(day)[:7] for day in range(24)}
    assert terminal(history_of(tmp_path, runs)).splitlines() == [
        f"2025-01-09  {short[8]} (range {short[7]}..{short[8]}): 1 slower",
        "  slower   +30%  add on cpu (box)  1.00 ms → 1.30 ms; undone since",
        "",
        f"2025-01-17  {short[16]} (range {short[15]}..{short[16]}): 1 faster",
        "  Not blamed on the code: the runner changed (torch from 2.8 to 2.9).",
        "  faster   -23%  add on cpu (box)  1.30 ms → 1.00 ms",
        "",
        "2 lasting changes in 1 series over 24 commits: 1 slower, 1 faster.",
    ]


def test_many_changes_fit_a_screen_and_keep_the_worst(crowded):
    text = terminal(crowded)
    assert len(text.splitlines()) < 30
    assert all(part in text for part in ("case119 ", "and 35 more", "120 lasting changes"))


def test_markdown_links_the_commit_and_the_range(tmp_path):
    groups = history_of(tmp_path, daily_runs(add=STEP)).groups
    assert Page(render_history_markdown(groups, repository_url=SITE)).links == [
        f"{SITE}/commit/{commit_id(8)}",
        f"{SITE}/compare/{commit_id(7)}...{commit_id(8)}",
    ]
    assert Page(render_history_markdown(groups)).links == []


def test_markdown_keeps_to_its_limit_and_says_what_it_left_out(crowded):
    whole = Page(render_history_markdown(crowded.groups))
    assert (whole.text.count("case"), whole.visible.count("case")) == (120, 30)
    for limit in range(0, 8000, 97):
        assert len(render_history_markdown(crowded.groups, limit=limit).encode()) <= limit
    short = Page(render_history_markdown(crowded.groups, limit=1000)).text
    assert all(part in short for part in ("case119", "and 30 more", "2 more groups"))


def test_users_text_stays_text(tmp_path):
    metric = MetricSpec(name=HOSTILE, unit=HOSTILE, higher_is_better=False)
    runs = [
        run_on_day(
            day,
            measured(HOSTILE, metrics=[(metric, value)]),
            runner=HOSTILE,
            torch=HOSTILE * (day >= 8),
        )
        for day, value in enumerate(STEP)
    ]
    history = history_of(tmp_path, runs)
    page = Page(render_history_markdown(history.groups))
    assert (page.tags.count("td"), page.text.count("a|b @team <img src=x> `c`")) == (4, 6)
    assert not {"img", "h1"} & set(page.tags)
    assert not any("@team" in piece for piece in page.prose)
    text = terminal(history)
    assert ("\x1b" in text, text.count("[red]"), len(text.splitlines())) == (False, 6, 5)


def test_json_stays_valid_with_an_infinite_parameter_and_a_level_of_zero(tmp_path):
    breaks = MetricSpec(name="graph breaks", unit="", higher_is_better=False)
    case = measured().case.model_copy(update={"params": {"p": math.inf}})
    runs = [
        run_on_day(day, measured(metrics=[(breaks, day // 8)]).model_copy(update={"case": case}))
        for day in range(16)
    ]
    text = render_history_json(history_of(tmp_path, runs))
    [change] = json.loads(text, parse_constant=pytest.fail)["changes"]
    assert change["params"] == {"p": "Infinity"}
    assert (change["ratio"], change["before"], change["regression"]) == (None, 0, True)
