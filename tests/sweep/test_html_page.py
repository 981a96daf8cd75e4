"""The page in Chromium, which fails these tests on a script's error or a request to the network."""

import pytest

from ci_bench.judge.acceptance import Slowdowns
from ci_bench.report.html_page import render_html
from ci_bench.report.view import build_report
from tests.browser import open_page
from tests.report.results import SCENES, comparison, row, run
from tests.sweep.runs import FLEET, HOSTILE_RUNS, many_cases, timed

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1200, "height": 800}


@pytest.fixture(scope="module")
def browser_page():
    with open_page() as page:
        page.set_default_timeout(120_000)
        yield page


@pytest.fixture
def show(browser_page, tmp_path):
    def opened(*results, viewport=DESKTOP):
        file = tmp_path / "report.html"
        file.write_text(render_html(build_report(results)), encoding="utf-8")
        browser_page.set_viewport_size(viewport)
        browser_page.emulate_media(color_scheme="light")
        browser_page.goto(file.as_uri())
        return browser_page

    return opened


def traces(page, chart):
    return {one["name"]: one for one in page.eval_on_selector(chart, "chart => chart.data")}


def column(page, section, number):
    return page.locator(f"{section} tbody tr > :nth-child({number})").all_text_contents()


def fits_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_sweep_of_two_runners(show):
    page = show(*FLEET)
    assert "it was oom" in page.inner_text("#errors")
    assert "mac: It ran on battery." in page.inner_text("#caveats")
    assert "the chip of gpu-box" in page.inner_text("#machines")
    assert page.locator("#times td.error").all_text_contents() == ["oom"]
    assert column(page, "#averages", 2) == ["2.75 ms", "6.25 ms", "2.50 s"]

    marks = traces(page, "#side-by-side .chart")
    assert len(marks) == 6
    assert marks["cuda (gpu-box)"]["x"][2] == 0.025
    page.select_option("#side-by-side [name=measure]", "Compute throughput")
    assert "size=4096 on mlx_cpu (mac) (oom)" in page.inner_text("#side-by-side figcaption")
    page.uncheck("#side-by-side [name=log]")
    page.click("#side-by-side .legend >> text=cuda (gpu-box)")
    assert page.locator("#side-by-side .barlayer .trace").count() == 5

    curve = traces(page, "#against-parameter .chart")["mlx_cpu (mac)"]
    assert curve["x"] == [256, 1024, 4096]
    assert curve["y"] == [2e-5 + 2 * 256**3 / 2e12, 2e-5 + 2 * 1024**3 / 2e12, None]
    assert "(oom)" in page.inner_text("#against-parameter figcaption")
    page.select_option("#against-parameter [name=operation]", "Softmax")
    assert traces(page, "#against-parameter .chart")["cpu (gpu-box)"]["y"] == [0.0075, 0.005]

    page.emulate_media(color_scheme="dark")
    page.wait_for_function("() => document.querySelector('.chart').layout.font.color == '#e6ebf1'")
    page.set_viewport_size(PHONE)
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


def test_a_comparison_shows_its_verdicts(show):
    seen = comparison(row("gelu", "slower", 1.05), runner="other")
    accepted = Slowdowns.of([seen]).accept(seen)
    page = show(*SCENES["regressed"], *SCENES["errored"], accepted, viewport=PHONE)
    assert "3 regressions" in page.inner_text("h1")
    assert column(page, "#verdicts", 2)[1:5] == ["worse", "slower", "slower accepted", "faster"]
    assert column(page, "#verdicts", 3)[0] == "+34%"
    assert traces(page, "#changes")["slower"]["x"] == pytest.approx([34, 11.1, 5])
    text = page.text_content("main")
    for expected in ("positions.double()", "MPS backend out of memory", "ci-bench check --base"):
        assert expected in text
    assert fits_sideways(page)


def test_a_long_table_is_filtered_and_sorted_whole(show):
    page = show(many_cases(1200))
    assert len(column(page, "#times", 1)) == 150
    page.click("#times .listing-foot button")
    assert page.inner_text("#times [role=status]") == "Showing 1,150 of 1,200 rows."
    page.fill("#filter", "N=1199 opé49")
    assert column(page, "#times", 1) == ["opé49 n=1199"]
    page.fill("#filter", "n=99")
    page.click("#times th:nth-child(2) button")
    assert column(page, "#times", 2)[:2] == ["1.00 ms", "9.91 ms"]
    page.click("#times th:nth-child(2) button")
    assert column(page, "#times", 2)[:2] == ["10.0 ms", "9.99 ms"]


def test_every_row_shows_without_scripts(browser_page):
    with browser_page.context.browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.set_content(render_html(build_report([many_cases(160)])), timeout=120_000)
        assert page.locator("#times tbody tr").last.is_visible()
        assert not page.is_visible("#charts")


def test_users_text_stays_text(show):
    page = show(*HOSTILE_RUNS, viewport=PHONE)
    assert page.locator("img").count() == 0
    for part in ("#times", "#machines", "#caveats", "#side-by-side .legend"):
        assert "</script><img src=x onerror=alert(1)>" in page.text_content(part)
    assert "</script>" in page.text_content("#side-by-side .ytick")
    assert "\u202e" not in page.text_content("main")
    assert fits_sideways(page)


@pytest.mark.parametrize("result", [run(), run(timed("a", "cpu", "oom"))])
def test_a_page_with_nothing_to_draw_leaves_plotly_out(show, result):
    page = show(result)
    assert build_report([result]).headline in page.inner_text("header")
    assert page.evaluate("typeof Plotly") == "undefined"
