import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ci_bench.explain.diagnoses import quoted
from ci_bench.model.comparison import Explanation, Location
from ci_bench.model.run import OutputDifference
from tests.report.rendered import Page, comment
from tests.report.results import EXPLANATION, SCENES, bare, case, comparison, failed, metric, row

URL = "https://example.com/runs/1?a=b&c=(d)"
AWKWARD = [
    "a|b \\| c\\",
    "two\nlines\n# heading",
    "`tick` ``` ````",
    "</details><img src=x><!-- ci-bench --> &amp; <b>",
    "@team #1 GH-2 owner/repo#3 me@example.com",
    "https://example.com www.example.com [a](b) ![c](d) [^1]",
    "$x^2$ :smile: :+1:",
    "**bold** _italic_ ~~struck~~ __init__",
    "- item",
    "1. item",
    "---",
    "> [!WARNING]",
    "=SUM(A1)",
    "日本語 ключ",
]


def everywhere(text):
    named = case(text)
    place = Location(file=text, line=1)
    cause = EXPLANATION.causes[0].model_copy(update={"name": text, "location": place})
    sentence = f"{quoted(text)} grew, from {text.replace('`', '')}"
    told = {
        "explanation": Explanation(summary=sentence, causes=[cause], traces=[text]),
        "output_change": OutputDifference(kind="values", message=text),
        "metrics": [metric("slower", 0.5, name=text, unit=text)],
    }
    return comparison(
        row(named, "slower", 2, reason=text, **told),
        bare(named, "skipped", backend=f"{text}2", reason=text),
        failed(named, text, details=f"{text}\n\n\n\n{text}", backend=text),
        caveats=[text],
        runner=text,
    )


def structure(page):
    return [tag for tag in page.tags if tag not in ("span", "code")]


@pytest.mark.parametrize("text", AWKWARD)
def test_users_text_stays_text(text):
    page, harmless = Page(comment(everywhere(text))), Page(comment(everywhere("harmless")))
    assert structure(page) == structure(harmless)
    assert (page.links, page.comments) == ([], [])
    assert not [one for one in page.prose if re.search(r"@\w|#\d|GH-\d|:[\w+]+:|\$.", one)]
    outside_blocks = harmless.text.count("harmless") - "".join(harmless.blocks).count("harmless")
    assert page.text.count(" ".join(text.split())) >= outside_blocks
    assert page.blocks[0].strip() == f"{text}\n\n\n\n{text}"


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.text("a1 .:-+=_*`|\\<>&[]()!#@$~\"'", min_size=1, max_size=8).filter(str.strip))
@example("1)")
def test_a_caveat_reads_as_it_was_written(text):
    page = Page(comment(comparison(row("a"), caveats=[text])))
    assert f"Caveats\n\n{' '.join(text.split())}\n" in page.text


def test_a_traceback_cannot_carry_a_marker():
    assert "<!--" not in comment(everywhere("<!-- ci-bench -->"))


def test_a_clean_pull_request_gets_three_lines():
    page = Page(comment(*SCENES["clean"], details_url=URL))
    assert len(list(filter(None, page.visible.splitlines()))) == 3


def test_a_backend_with_no_baseline_shows_beside_a_fine_one():
    page = Page(comment(comparison(row("a"), bare("a", "new", "cpu"), method="stored")))
    assert "inconclusive (there was no baseline)" in page.visible


def test_the_commit_can_be_replaced():
    first_line = comment(*SCENES["clean"], commit="abcdef1" + "0" * 33).splitlines()[0]
    assert "abcdef1" in first_line
    assert "9f2c41e" not in first_line


def test_many_regressions_show_the_worst_and_fold_the_rest():
    page = Page(comment(comparison(*(row(f"c{n:02}", "slower", 2 + n) for n in range(30)))))
    assert re.findall(r"slower (c\d+)", page.visible) == [f"c{n}" for n in range(29, 23, -1)]
    assert "24 more regressions" in page.visible
    assert "c00" in page.text


def test_5000_cases_fit_with_the_worst_rows_and_a_link():
    rows = [row(f"場合{n:04}", "slower" if n % 2 else "same", 1 + n / 1e3) for n in range(5000)]
    text = comment(comparison(*rows), limit=65_536, details_url=URL)
    page = Page(text)
    assert 58_000 < len(text.encode()) <= 65_536
    assert "2,500 regressions" in page.visible
    slower = re.findall(r"slower 場合(\d+)", page.text)
    assert slower == [str(4999 - 2 * n) for n in range(len(slower))]
    left_out = 5000 - len(slower) - page.tags.count("tr") + 1
    assert f"{left_out:,} more (regressions: {2500 - len(slower):,}, errors: 0)" in page.visible
    assert page.links == ["https://example.com/runs/1?a=b&c=%28d%29"]


@pytest.mark.parametrize("filler", ["x", "😀", "$"])
def test_huge_text_and_a_flood_of_errors_leave_room_for_the_worst_regression(filler):
    huge = filler * 70_000
    result = comparison(
        *(failed(f"{n}{huge}", f"{n}{huge}", details=f"{huge}\nthe cause") for n in range(30)),
        row(f"worst{huge}", "slower", 3),
        caveats=[f"{huge} last words"],
        runner=huge,
    )
    text = comment(result, limit=65_536)
    assert len(text.encode()) <= 65_536
    for kept in ("1 regression, 30 new errors", "+200% slower worst", "the cause", "last words"):
        assert kept in Page(text).text


@pytest.mark.parametrize("limit", [0, 10, 100, 400, 900, 1400])
def test_any_limit_holds(limit):
    text = comment(*SCENES["regressed"], limit=limit)
    assert len(text.encode()) <= limit
    assert limit < 100 or "3 regressions" in text


def test_a_comment_that_just_fits_loses_nothing():
    whole = comment(*SCENES["regressed"])
    assert comment(*SCENES["regressed"], limit=len(whole.encode())) == whole
