"""The parts of the site, and `history`, agree on a noisy history with a runner that stopped."""

import io
import json
import random
import re
from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from ci_bench.config.project import Project
from ci_bench.history.dashboard.site import build_dashboard
from ci_bench.history.report import print_history, render_history_json, render_history_markdown
from ci_bench.model.run import Case, Failure, Measurement, ProcessSamples, Run
from ci_bench.store.store import open_store
from tests.browser import open_page
from tests.dashboard.visiting import PATIENCE_MS, chart_of, short, visit
from tests.store.runs import commit_id

SLOWED_AT, STOPPED_AT = 60, 25
UNMEASURED = range(57, 63)


def measured(name, seconds=None):
    case = Case(id=f"bench.py::{name}", file="bench.py", benchmark=name)
    if seconds is None:
        return Measurement(case=case, backend="cpu", error=Failure(kind="oom", message="no room"))
    samples = ProcessSamples(calls=1, seconds=[seconds])
    return Measurement(case=case, backend="cpu", processes=[samples])


def runs():
    """Both cases step at one commit, but `blurred` did not run around it."""
    noise = random.Random(0)
    for number in range(80):
        time = datetime(2025, 1, 1, tzinfo=timezone.utc) + timedelta(days=number)
        header = {"commit": commit_id(number), "time": time}
        seconds = (1.5 if number >= SLOWED_AT else 1) * noise.uniform(0.995, 1.005)
        names = ["sharp"] if number in UNMEASURED else ["sharp", "blurred"]
        yield Run(runner="new", measurements=[measured(one, seconds) for one in names], **header)
        if number < STOPPED_AT:
            old = [measured("sharp", seconds / 2), measured("blurred")]
            yield Run(runner="old", measurements=old, **header)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("agreement")
    with open_store(".ci-bench", root) as store:
        store.add(list(runs()))
    return build_dashboard(Project.find(root), root / "site", None)


@pytest.fixture(scope="module")
def page(built):
    expect.set_options(timeout=PATIENCE_MS)
    with open_page() as opened:
        opened.set_default_timeout(PATIENCE_MS)
        opened.goto(built[1].as_uri())
        yield opened


def ranges_in(text):
    return re.findall(r"\w{7}\.\.\w{7}", text)


def test_a_change_has_one_range_everywhere(page, built):
    history, _ = built
    expected = {"sharp": f"{short(59)}..{short(60)}", "blurred": f"{short(56)}..{short(63)}"}
    changes = json.loads(render_history_json(history))["changes"]
    assert {one["benchmark"]: "..".join(end[:7] for end in one["range"]) for one in changes} == (
        expected
    )
    terminal = io.StringIO()
    print_history(history, terminal)
    visit(page)
    card = page.inner_text(".card.changes")
    for text in (terminal.getvalue(), render_history_markdown(history.groups), card):
        assert sorted(ranges_in(text)) == sorted(expected.values())
    for name, commits in expected.items():
        visit(page)
        row = page.locator(".card.changes tr", has_text=name)
        assert ranges_in(row.inner_text()) == [commits]
        visit(page, row.locator("a.case").get_attribute("href"))
        assert ranges_in(page.inner_text("#content")) == [commits] * 2
        assert f"{short(SLOWED_AT)} with 1 other change" in page.inner_text("#content")


@pytest.mark.parametrize(
    "query",
    [
        short(SLOWED_AT),
        short(SLOWED_AT)[:4].upper(),
        commit_id(SLOWED_AT),
        short(56)[:4],
        f"{short(56)}..{short(63)}",
        short(58)[:4],  # Only a chart shows this one.
    ],
)
def test_a_commit_finds_its_card_whole(page, query):
    visit(page, f"q={query}")
    assert page.locator(".card h2").all_inner_texts() == [f"2 slower at {short(SLOWED_AT)}"]
    visit(page, f"view=cases&q={query}")
    assert page.locator("a.case").all_inner_texts() == ["blurred", "sharp"]


def test_a_search_says_what_it_leaves_out(page):
    visit(page, "q=sharp")
    assert page.inner_text(".card h2") == f"1 of 2 slower at {short(SLOWED_AT)}"
    visit(page, f"q={short(5)}")
    assert f"Commit {short(5)} has no change." in page.inner_text("#content")


def test_a_runner_that_stopped_is_marked_and_is_neither_failing_nor_fastest(page):
    visit(page)
    assert "2 runners, 1 stopped" in page.inner_text("#subheading")
    assert "none failing" in page.inner_text("#status")
    visit(page, "view=backends")
    assert "old (stopped)" in page.inner_text("thead")
    assert "last run 2025-01-25" in page.inner_text("tbody")
    assert not re.search("fastest|current", page.inner_text("main"))
    visit(page, "case=bench.py::sharp&points=10")
    assert "cpu (new)" in page.inner_text("#subheading")
    assert "Not run on these commits: cpu (old)." in page.inner_text("#content")
    visit(page, chart_of("bench.py::sharp", "cpu", "old"))
    assert "The runner old has stopped" in page.inner_text("#content .notice")


def test_the_menu_of_runners_is_named_so(page):
    visit(page, chart_of("bench.py::sharp", "cpu", "new"))
    menus = page.locator("#content").get_by_role("combobox", name=re.compile("^(Backend|Runner)"))
    expect(menus).to_have_accessible_name("Runner")
    menus.select_option(label="old (stopped)")
    expect(page.locator("#subheading")).to_contain_text("cpu (old)")
