"""The site in a real browser. The tests share one page, since starting a browser is slow."""

import re
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from ci_bench.config.project import Project
from ci_bench.history.dashboard.site import build_dashboard
from ci_bench.report import wording
from ci_bench.store.store import open_store
from tests.browser import open_page
from tests.dashboard import story
from tests.dashboard.story import ATTENTION, DECODE, MARKUP, ODD, REPOSITORY, SORT
from tests.dashboard.visiting import PATIENCE_MS, chart_of, settle, short, visit
from tests.store.runs import commit_id

DESKTOP = {"width": 1100, "height": 900}
MLX_ATTENTION = f"{story.MLX_FILE}::attention[length=128]"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    root = tmp_path_factory.mktemp("dashboard")
    with open_store(".ci-bench", root) as store:
        store.add(list(story.runs()))
    return build_dashboard(Project.find(root), root / "site", REPOSITORY)[1]


@pytest.fixture(scope="module")
def page(index):
    expect.set_options(timeout=PATIENCE_MS)
    with open_page(viewport=DESKTOP) as opened:
        opened.set_default_timeout(PATIENCE_MS)
        opened.goto(index.as_uri())
        yield opened


def drawn(page, chart="history"):
    """Read a chart off the screen, by its axes: commits' numbers along x, and values along y."""
    script = """(chart) => {
        const all = (selector) => [...chart.querySelectorAll(selector)];
        const numbers = (text) => (text.match(/-?[\\d.]+/g) ?? []).map(Number);
        const at = (one, ...names) => names.map((name) => Number(one.getAttribute(name)));
        const tick = (name) => (one) => [
            one.querySelector("text:last-child").textContent, ...at(one.firstChild, name)];
        const place = (one) => numbers(one.getAttribute("transform"))[0];
        return {
            x: all(".tick.x").map(tick("x1")),
            y: all(".tick.y").map(tick("y1")),
            lines: all(".line:not(.dots)").map((one) => one.getAttribute("d").replaceAll("h0", ""))
                .map(numbers),
            bands: all(".band").map((one) => at(one, "y", "height")),
            changes: all(".step .mark").map(place),
            errors: all(".error").map(place),
        };
    }"""
    found = page.locator(f"#{chart}").evaluate(script)
    numbers = {short(number): number for number in range(story.COMMITS)}

    def scale(ticks, read):
        (first, start), (last, end) = ((read(text), at) for text, at in (ticks[0], ticks[-1]))
        return lambda at: first + (last - first) * (at - start) / (end - start)

    def number(x):
        return round(scale(found["x"], numbers.get)(x))

    def value(y):
        return scale(found["y"], lambda text: float(text.split()[0].replace(",", "")))(y)

    return SimpleNamespace(
        ticks=found["x"],
        commits=[list(map(number, line[::2])) for line in found["lines"]],
        values=lambda: list(map(value, found["lines"][0][1::2])),
        bands=lambda: [(value(top + height), value(top)) for top, height in found["bands"]],
        changes=list(map(number, found["changes"])),
        errors=list(map(number, found["errors"])),
    )


def screen_place(page, index):
    script = """(line, index) => {
        const { left, top } = line.ownerSVGElement.getBoundingClientRect();
        const [x, y] = line.getAttribute("d").split(/[ML]/)[index + 1].split(" ").map(parseFloat);
        return [left + x, top + y];
    }"""
    return page.locator("#history .values .line").first.evaluate(script, index)


def test_it_opens_on_failures_and_the_newest_changes(page):
    visit(page)
    expect(page.locator(".card h2")).to_have_text(
        [
            "✕ 1 case failing now",
            f"1 slower, 1 worse at {short(story.SLOWED_AT)}",
            f"1 slower at {short(story.UPGRADED_AT)}",
            f"1 faster at {short(story.SPED_UP_AT)}",
        ]
    )
    failing, slowed, upgraded, _ = page.locator(".card").all()
    assert "sort" in failing.inner_text() and short(story.BROKEN_AT) in failing.inner_text()
    assert sorted(slowed.locator(".amount").all_inner_texts()) == ["▲ 30% slower", "▼ 23% worse"]
    old, new = commit_id(story.SLOWED_AT - 1), commit_id(story.SLOWED_AT)
    links = slowed.locator(".card-heading a").evaluate_all("all => all.map((one) => one.href)")
    assert links == [f"{REPOSITORY}/commit/{new}", f"{REPOSITORY}/compare/{old}...{new}"]
    assert "◆ New fingerprint mlx from 0.29 to 0.30" in upgraded.inner_text()


def test_a_change_leads_to_its_point_in_a_chart_with_the_noise_band(page):
    visit(page, "q=attention&backend=cuda")
    page.locator("a.case").click()
    expect(page.locator("#point")).to_contain_text("30% slower")
    settle(page)
    assert short(story.SLOWED_AT) in page.inner_text("#point")
    chart = drawn(page)
    assert chart.changes == [story.SLOWED_AT]
    assert chart.values() == pytest.approx([1.0] * 60 + [1.3] * 20, rel=0.006)
    low, high = zip(*chart.bands(), strict=True)
    assert 0.98 < low[0] < 1 < high[0] < 1.02 and 1.27 < low[-1] < 1.3 < high[-1] < 1.33
    assert "1.2 ms" in page.locator("#history .tick.y").all_text_contents()


def test_a_change_of_fingerprint_has_a_mark_of_its_own(page):
    visit(page, chart_of(MLX_ATTENTION, "mlx_gpu", "mac"))
    assert page.get_attribute("#history .step .mark", "d") == page.evaluate("DIAMOND")
    assert "not by the commit" in page.inner_text(".legend")
    assert "mlx from 0.29 to 0.30" in page.get_by_role("table", name="Changes").inner_text()


def test_errors_are_marked_and_listed(page):
    visit(page, chart_of(ATTENTION, "cpu"))
    assert drawn(page).errors == list(story.FLAKY_AT)
    errors = page.get_by_role("table", name="Errors")
    assert "2 points" in errors.inner_text()
    errors.locator("a.day").click()
    expect(page.locator("#point")).to_contain_text("oom: out of memory")


def test_a_file_that_once_failed_to_import_has_a_chart_with_no_values(page):
    visit(page, chart_of("benchmarks/bench_mended.py"))
    assert page.locator("#history .error").count() == 1
    assert "ImportError: kernels" in page.inner_text("#point")


def test_the_chart_slides_when_the_cursor_leaves_it(page):
    visit(page, f"{chart_of(DECODE)}&points=10")
    assert drawn(page).commits == [list(range(70, 80))]
    page.locator("#history").press("Home")
    assert drawn(page).commits == [list(range(10))]


def test_backends_stand_side_by_side_even_across_files(page):
    visit(page, "view=backends&q=attention")
    cells = [" ".join(text.split()) for text in page.locator("tbody td").all_inner_texts()]
    assert cells == ["26.0 ms 20x slower", "1.30 ms fastest", "6.00 ms 4.61x slower"]
    visit(page, chart_of(ATTENTION))
    shapes = "all => new Set(all.map((one) => one.getAttribute('d'))).size"
    assert page.locator("#side-by-side .mark").evaluate_all(shapes) == 3


def test_side_by_side_keeps_to_the_commits_of_a_zoom(page):
    visit(page, chart_of(ATTENTION))
    page.mouse.move(*screen_place(page, 20))
    page.mouse.down()
    page.mouse.move(*screen_place(page, 39), steps=2)
    page.mouse.up()
    page.wait_for_url(lambda url: "points=" in url)
    settle(page)
    assert drawn(page, "side-by-side").commits == [list(range(20, 40))] * 3
    assert drawn(page, "side-by-side").ticks == drawn(page).ticks
    page.locator("#history").press("End")
    assert drawn(page, "side-by-side").commits == [list(range(60, 80))] * 3


def test_a_metric_has_its_own_chart_and_direction(page):
    visit(page, chart_of(DECODE))
    assert drawn(page).changes == []
    page.select_option("#measure", label="generation (tokens/s)")
    expect(page.locator("#history .axis-title")).to_have_text("tokens/s")
    assert "higher is better" in page.inner_text("#subheading")
    assert "metric=generation" in page.url


@pytest.mark.parametrize(
    ("fragment", "titles"),
    [
        ("show=improvements&backend=cuda&q=sort", ["sort", "sort"]),  # It is failing, too.
        ("show=regressions&size=25&q=torch+generation", ["decode"]),
        ("runner=mac", ["attention[length=128]"]),
        (f"q={short(story.SPED_UP_AT)}", ["sort"]),
        ("view=cases&q=QUICK", ["attention[length=128]"] * 2),
        ("view=cases&metric=generation", ["decode"]),
        (
            "view=cases&backend=cuda&sort=value&q=torch.py::",
            ["decode", "attention[length=128]", "sort", "removed"],
        ),
        ("view=cases&backend=gone", []),
    ],
)
def test_filters_come_from_the_address(page, fragment, titles):
    visit(page, fragment)
    assert page.locator("a.case").all_inner_texts() == titles


def test_the_back_button_undoes_a_filter_and_then_a_whole_search(page):
    visit(page, "view=cases")
    cases = page.locator("a.case")
    everything = cases.count()
    page.keyboard.press("/")
    page.keyboard.type("atten")
    page.select_option("[name=backend]", "cpu")
    expect(cases).to_have_count(1)
    assert page.url.endswith("#view=cases&q=atten&backend=cpu")
    page.go_back()
    expect(cases).to_have_count(3)
    expect(page.locator("[name=backend]")).to_have_value("")
    page.go_back()
    expect(cases).to_have_count(everything)
    expect(page.locator("[name=q]")).to_have_value("")


def test_filters_survive_every_page(page):
    filters = {"q": "attention", "backend": "cuda", "show": "regressions", "sort": "noise"}
    visit(page, urlencode(filters))
    page.locator("a.case").click()
    page.select_option("select#backend", label="cpu")
    expect(page.locator("#subheading")).to_contain_text("cpu (box)")
    page.reload()
    for name, heading in [("backends", "Side by side"), ("cases", "Cases"), ("changes", "Recent")]:
        page.click(f"#to-{name}")
        expect(page.locator("h1")).to_contain_text(heading)
        assert {name: page.input_value(f"[name={name}]") for name in filters} == filters


def test_the_keyboard_alone_reaches_a_point_and_comes_back(page):
    def tab_to(selector):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reached {selector}")

    visit(page, "view=cases&q=sort")
    tab_to("a.case")
    page.keyboard.press("Enter")
    page.wait_for_selector("#history .plot")
    tab_to("#history")
    for key, number in [
        ("Home", 0),
        ("Shift+ArrowRight", story.SPED_UP_AT),
        ("Shift+ArrowRight", story.BROKEN_AT),
        ("ArrowLeft", story.BROKEN_AT - 1),
    ]:
        page.keyboard.press(key)
        assert short(number) in page.locator("#point a").first.inner_text()
    page.wait_for_url(lambda url: commit_id(story.BROKEN_AT - 1) in url)
    page.go_back()
    expect(page.locator("a.case")).to_be_focused()


def test_more_rows_come_on_demand_and_take_the_focus(page):
    visit(page, "view=cases&rows=2")
    page.locator(".more").press("Enter")
    expect(page.locator("a.case").nth(2)).to_be_focused()


def test_the_mouse_picks_a_point_and_zooms(page):
    visit(page, chart_of(DECODE))
    page.mouse.move(*screen_place(page, 30))
    expect(page.locator("#history .tooltip")).to_contain_text(short(30))
    page.mouse.click(*screen_place(page, 30))
    expect(page.locator("#point")).to_contain_text(short(30))
    page.mouse.down()
    page.mouse.move(*screen_place(page, 50), steps=2)
    page.mouse.up()
    page.wait_for_url(lambda url: "points=" in url)
    settle(page)
    [shown] = drawn(page).commits
    assert (shown[0], shown[-1]) == pytest.approx((30, 50), abs=1)


def test_users_text_stays_text(page):
    def assert_no_markup():
        assert (
            page.locator(
                "main img, main b:not(.tooltip > b), main a[href*='x.example']:not([href^='#'])"
            ).count()
            == 0
        )
        assert page.locator(".chart a").count() == 0

    for fragment in ("", "view=cases", "view=backends"):
        visit(page, fragment)
        assert MARKUP in page.inner_text("#content")
        assert_no_markup()
    visit(page, chart_of(ODD, MARKUP))
    assert page.inner_text("h1") == f"odd[text={MARKUP}]"
    page.select_option("#measure", index=1)
    expect(page.locator("#history .axis-title")).to_have_text(MARKUP)
    settle(page)
    for chart in ("history", "side-by-side"):
        page.locator(f"#{chart} .plot").hover()
        expect(page.locator(f"#{chart} .tooltip")).to_contain_text(MARKUP)
    assert_no_markup()


def test_an_address_that_leads_nowhere_is_explained(page):
    visit(page, chart_of("benchmarks/bench_moved.py::sort"))
    assert page.inner_text("h1") == "No history for this case"
    page.get_by_role("link", name="Search the cases").click()
    expect(page.locator("a.case")).to_have_text(["sort"])
    visit(page, f"{chart_of(SORT, runner='gone')}&commit=fffffff&points=x&scale=x")
    assert page.locator("#content .notice").all_inner_texts() == [
        "This case has no history for backend cuda, runner gone. Shown: time, cuda (box).",
        "This chart has no point at fffffff.",
    ]


def test_a_chart_follows_the_system_into_the_dark(page):
    visit(page, chart_of(SORT))
    label = page.locator("#history .tick text").first
    for scheme in ("dark", "light"):
        before = label.evaluate("label => getComputedStyle(label).fill")
        page.emulate_media(color_scheme=scheme)
        expect(label).not_to_have_css("fill", before)


def test_on_a_phone_every_page_fits_and_a_tap_picks_a_point(page, index):
    device = {"viewport": {"width": 340, "height": 900}, "is_mobile": True, "has_touch": True}
    with page.context.browser.new_page(**device) as phone:
        phone.set_default_timeout(PATIENCE_MS)
        phone.goto(index.as_uri())
        for fragment in ("", "view=cases", "view=backends", chart_of(ODD, MARKUP)):
            visit(phone, fragment)
            assert phone.evaluate("document.documentElement.scrollWidth") <= 340, fragment
        phone.locator("#history").scroll_into_view_if_needed()
        phone.touchscreen.tap(*screen_place(phone, 30))
        nearby = re.compile("|".join(map(short, (29, 30, 31))))
        expect(phone.locator("#point")).to_contain_text(nearby)


def test_numbers_read_as_in_the_terminal(page):
    visit(page)
    values = [1.234e-9, 9.997e-7, 0.0421, 0.9996, 12.0, 4321.0, -3.5]
    pairs = [
        (value, unit)
        for value in values
        for unit in ("s", "tokens/s")
        if unit == "s" or value > 0.01
    ]
    shown = page.evaluate("pairs => pairs.map((pair) => quantity(...pair))", pairs)
    assert shown == [wording.quantity(*pair) for pair in pairs]


def test_under_a_sub_path_only_a_chart_loads_scripts_and_it_says_when_they_are_gone(page, index):
    site = "https://pages.example/kernels/perf/"
    with page.context.browser.new_page() as stale:
        stale.set_default_timeout(PATIENCE_MS)
        stale.route("**", lambda route: route.fulfill(status=404))
        stale.route(site, lambda route: route.fulfill(path=index))
        stale.goto(site)
        scripts = stale.locator("script[src]")
        for fragment in ("", "view=cases", "view=backends"):
            visit(stale, fragment)
        assert scripts.count() == 0
        visit(stale, chart_of(SORT))
        assert "reload" in stale.inner_text("#content .notice")
        addresses = scripts.evaluate_all("all => all.map((one) => one.src)")
    # The commits and one case.
    assert [(index.parent / one.removeprefix(site)).is_file() for one in addresses] == [True] * 2
