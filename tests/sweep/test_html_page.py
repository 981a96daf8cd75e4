"""The page in Chromium, which fails these tests on a script's error or a request to the network."""

import math

import pytest
from playwright.sync_api import expect

from ci_bench.judge.acceptance import Slowdowns
from ci_bench.report.html_page import render_html
from ci_bench.report.view import build_report
from tests.browser import open_page
from tests.report.results import SCENES, comparison, row, run
from tests.sweep.runs import FLEET, HOSTILE_RUNS, MEASURES, many_cases, timed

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


def chart_rows(page, figure):
    labels = page.locator(f"{figure} .row .label").all_text_contents()
    return [" ".join(label.split()) for label in labels]


def series(page, figure):
    script = "all => [...new Set(all.map((one) => one.dataset.series))]"
    return page.locator(f"{figure} [data-series]").evaluate_all(script)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tooltip_at(page, locator):
    locator.scroll_into_view_if_needed()
    page.mouse.move(*centre(locator))
    return page.locator(".tooltip").inner_text()


def sort_by(page, section, heading):
    page.locator(section).get_by_role("button", name=heading, exact=True).click()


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

    assert len(series(page, "#side-by-side")) == 6
    generate = page.locator('#side-by-side [data-series="cuda (gpu-box)"] .mark').last
    assert "25.0 ms on cuda (gpu-box)" in tooltip_at(page, generate)
    ticks = page.locator("#side-by-side .tick")
    low, high = (centre(ticks.get_by_text(one, exact=True))[0] for one in ("10 ms", "100 ms"))
    assert (centre(generate)[0] - low) / (high - low) == pytest.approx(math.log10(2.5), abs=0.02)
    page.select_option("#side-by-side [name=measure]", label="Compute throughput")
    assert "size=4096 on mlx_cpu (mac) (oom)" in page.inner_text("#side-by-side figcaption")
    page.uncheck("#side-by-side [name=log]")
    page.click("#side-by-side .legend >> text=cuda (gpu-box)")
    assert len(series(page, "#side-by-side")) == 5

    page.select_option("#against-parameter [name=measure]", label="Time for one call")
    curve = page.locator('#against-parameter [data-series="mlx_cpu (mac)"] .mark')
    assert [tooltip_at(page, one).split("\n") for one in curve.all()] == [
        ["36.8 µs on mlx_cpu (mac)", "MatMul size=256"],
        ["1.09 ms on mlx_cpu (mac)", "MatMul size=1024"],
    ]
    assert "(oom)" in page.inner_text("#against-parameter figcaption")
    page.select_option("#against-parameter [name=operation]", "Softmax")
    marks = page.locator('#against-parameter [data-series="cpu (gpu-box)"] .mark').all()
    assert [tooltip_at(page, one).split("\n")[0] for one in marks] == [
        "7.50 ms on cpu (gpu-box)",
        "5.00 ms on cpu (gpu-box)",
    ]

    page.emulate_media(color_scheme="dark")
    expect(page.locator(".chart text").first).to_have_css("fill", "rgb(154, 165, 177)")
    page.set_viewport_size(PHONE)
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


def test_charts_follow_the_filter_and_the_sort_which_survive_a_reload(show):
    page = show(*FLEET)
    page.fill("#filter", "matmul")
    assert column(page, "#averages", 1) == ["MatMul "]
    sizes = [f"MatMul size={size}" for size in (256, 1024, 4096)]
    assert chart_rows(page, "#side-by-side") == sizes
    assert page.locator("#against-parameter [name=operation]").inner_text() == "MatMul"
    for _ in range(2):
        sort_by(page, "#times", "cpu (gpu-box)")
    page.reload()
    assert page.input_value("#filter") == "matmul"
    assert column(page, "#times", 1) == chart_rows(page, "#side-by-side") == sizes[::-1]
    page.fill("#filter", "nothing")
    assert chart_rows(page, "#side-by-side") == []
    assert not page.is_visible("#against-parameter")


def test_the_filter_understands_parameters(show):
    grid = [
        {"dtype": dtype, "size": size, "layout": "strided"}
        for dtype in ("float16", "bfloat16")
        for size in (128, 1280)
    ]
    page = show(run(*(timed("MatMul", "cpu", 1e-3, params) for params in grid)))
    assert column(page, "#averages", 1) == ["MatMul dtype=float16", "MatMul dtype=bfloat16"]
    for query, found in [
        ("matmul strided", [0, 1, 2, 3]),  # No row shows what every case has.
        ("float16", [0, 1]),
        ("dtype = BFLOAT16", [2, 3]),
        ("mul 128", [0, 2]),
        ("size=12", [0, 1, 2, 3]),
        ("float32", []),
        ("(*", []),
    ]:
        page.fill("#filter", query)
        names = [f"MatMul dtype={grid[at]['dtype']} size={grid[at]['size']}" for at in found]
        assert column(page, "#times", 1) == names, query


def test_a_comparison_shows_its_verdicts(show):
    seen = comparison(row("gelu", "slower", 1.05), runner="other")
    accepted = Slowdowns.of([seen]).accept(seen)
    page = show(*SCENES["regressed"], *SCENES["errored"], accepted, viewport=PHONE)
    assert "3 regressions" in page.inner_text("h1")
    verdicts = ["slower", "worse", "same", "worse", "slower", "slower accepted", "faster"]
    assert column(page, "#verdicts", 2)[:7] == verdicts
    assert column(page, "#verdicts", 3)[0] == "+34%"
    drawn = page.locator("#changes .amount").all_text_contents()
    assert [one for one in drawn if "slower" in one] == [
        "+34% slower",
        "+11% slower",
        "+5.0% slower accepted",
    ]
    text = page.text_content("main")
    for expected in ("positions.double()", "MPS backend out of memory", "ci-bench check --base"):
        assert expected in text
    assert fits_sideways(page)


def test_the_measures_of_a_case_stand_together_and_untouched_cases_come_last(show):
    page = show(MEASURES)
    assert page.locator("#verdicts table .metric").all_text_contents() == [
        "wall time",
        "device time",
        "first token",
        "generation, higher is better",
        "peak memory",
    ]
    assert page.locator("#verdicts tr.continues").count() == 4
    assert column(page, "#verdicts", 2)[-2:] == ["same", "not touched"]
    assert "peak memory 16.0\xa0MiB" in column(page, "#verdicts", 7)[-1]
    page.fill("#filter", "device")
    assert column(page, "#verdicts", 3) == ["+40%"]
    assert page.locator("#verdicts tr.continues").count() == 0
    page.fill("#filter", "not touched")
    assert chart_rows(page, "#changes") == ["tokenise on cuda +1.0% not touched"]


def test_every_number_of_a_verdict_sorts_and_the_chart_follows(show):
    page = show(MEASURES)
    changes = ["-23%", "-1.0%", "0.0%", "+1.0%", "+30%", "+40%", "12.0x"]
    sort_by(page, "#verdicts", "95% interval")
    starts = [one.split()[0] for one in column(page, "#verdicts", 4)]
    assert starts == ["-25%", "-2.0%", "-1.8%", "+0.2%", "+29%", "+37%", "11.8x"]
    sort_by(page, "#verdicts", "Change")
    assert column(page, "#verdicts", 3) == changes
    drawn = page.locator("#changes .amount").all_text_contents()
    assert [one.split()[0] for one in drawn] == changes
    places = [centre(one)[0] for one in page.locator("#changes .mark").all()]
    assert places == sorted(places)
    assert "0%" in page.locator("#changes .tick").all_text_contents()
    sort_by(page, "#verdicts", "Head")
    times = ["1.98 µs", "1.01 ms", "100 ms", "140 ms", "156 ms"]
    assert column(page, "#verdicts", 6) == [*times, "317 tokens/s", "192 MiB"]


def test_an_axis_has_the_units_of_its_table(show):
    page = show(MEASURES)
    page.select_option("#side-by-side [name=measure]", label="peak memory (lower is better)")
    ticks = page.locator("#side-by-side .tick").all_text_contents()
    assert "100 MiB" in ticks and all(one == "0" or one.endswith(" MiB") for one in ticks)
    assert "192 MiB" in tooltip_at(page, page.locator("#side-by-side .chart .mark").last)


def test_a_phone_shows_the_cause_and_breaks_no_word(show):
    page = show(MEASURES, viewport={"width": 390, "height": 800})
    box = page.locator(".why").bounding_box()
    assert box["x"] >= 0 and box["x"] + box["width"] <= 390 and fits_sideways(page)
    broken = """() => {
        const found = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
        for (let node; (node = walker.nextNode()); ) {
            for (const word of node.data.matchAll(/\\w+/g)) {
                const range = new Range();
                range.setStart(node, word.index);
                range.setEnd(node, word.index + word[0].length);
                const lines = new Set([...range.getClientRects()].map((one) => one.top));
                if (lines.size > 1 && !node.parentElement.closest(".continues .subject")) {
                    found.push(word[0]);
                }
            }
        }
        return found;
    }"""
    assert page.evaluate(broken) == []


def test_a_small_report_is_small():
    assert len(render_html(build_report([MEASURES])).encode()) < 150_000


def test_a_long_table_is_filtered_and_sorted_whole(show):
    page = show(many_cases(1200))
    assert len(column(page, "#times", 1)) == 150
    page.click("#times .listing-foot button")
    assert page.inner_text("#times [role=status]") == "Showing 1,150 of 1,200 rows."
    page.fill("#filter", "N=1199 opé49")
    assert column(page, "#times", 1) == ["opé49 n=1199"]
    page.fill("#filter", "opé49")
    page.click("#times th:nth-child(2) button")
    assert column(page, "#times", 2)[:2] == ["500 µs", "1.00 ms"]
    page.click("#times th:nth-child(2) button")
    assert column(page, "#times", 2)[:2] == ["12.0 ms", "11.5 ms"]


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
    assert "</script>" in page.text_content("#side-by-side .row .label")
    assert "\u202e" not in page.text_content("main")
    assert fits_sideways(page)


@pytest.mark.parametrize("result", [run(), run(timed("a", "cpu", "oom"))])
def test_a_page_with_nothing_to_draw_has_no_chart(show, result):
    page = show(result)
    assert build_report([result]).headline in page.inner_text("header")
    assert page.locator(".chart").count() == 0
