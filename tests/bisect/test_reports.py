"""What each outcome looks like to a reader and to a script."""

import io
import json
from dataclasses import replace

import pytest

from ci_bench.bisect.model import Answer, Bisection, CaseMeasure, Step
from ci_bench.bisect.report import print_bisection, render_bisection_json, render_bisection_markdown
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.measures import Measure
from ci_bench.model.run import Case
from tests.report.rendered import Page

A, B, C, D = (letter * 40 for letter in "abcd")
TIME = CaseMeasure(Case(id="bench_a.py::f", file="bench_a.py", benchmark="f"), "cpu")
METRIC = replace(TIME, measure=Measure("breaks", ""))
SLOWER = MeasureVerdict(
    verdict="slower", base_value=0.001, value=0.0012, ratio=1.2, interval=(1.15, 1.25)
)
SAME = MeasureVerdict(verdict="same", base_value=1, value=1, ratio=1, interval=(0.99, 1.01))
NOTHING = Bisection(A, D, 3, None, [], [], {}, {B: "Second", C: "Third"}, [])
STEP = Step(A, [B], SLOWER, 1)


def found(steps, spread=False, suspects=()):
    return replace(NOTHING, slowdowns=[(TIME, Answer(SLOWER, steps, spread, suspects))])


def terminal(bisection):
    file = io.StringIO()
    print_bisection(bisection, file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("bisection", "outcome", "commit", "phrases"),
    [
        (found([STEP]), "commit", B, ["came with bbbbbbb Second", "parent, aaaaaaa: +20%"]),
        (found([replace(STEP, share=2)]), "commit", B, ["won part of that back"]),
        (found([replace(STEP, commits=[B, C])]), "range", None, ["2 commits, bbbbbbb to ccccccc"]),
        (found([replace(STEP, share=0.4)], True), "spread", B, ["spread over", "about 40%"]),
        (found([], True, [B, C]), "spread", None, ["spread over", "arose in 2 commits"]),
        (found([], False, [B]), "unconfirmed", None, ["No commit could be confirmed"]),
        (found([replace(STEP, diverged=True)]), "diverged", None, ["on its own branch"]),
    ],
)
def test_each_outcome_is_told_in_every_format(bisection, outcome, commit, phrases):
    for text in (terminal(bisection), Page(render_bisection_markdown(bisection)).text):
        assert all(phrase in text for phrase in [*phrases, "1.00 ms → 1.20 ms"]), text
    [row] = json.loads(render_bisection_json(bisection))["rows"]
    assert (row["outcome"], row["commit"], bisection.status) == (outcome, commit, 1)


def test_the_json_keeps_its_fields():
    bisection = replace(found([replace(STEP, merge=D)]), skipped={C: "why"}, caveats=["Mind."])
    sizes = {"ratio": 1.2, "interval": [1.15, 1.25]}
    assert json.loads(render_bisection_json(bisection)) == {
        "good": A,
        "bad": D,
        "rows": [
            {
                "id": "bench_a.py::f",
                "backend": "cpu",
                "metric": None,
                "verdict": "slower",
                **sizes,
                "reason": None,
                "outcome": "commit",
                "commit": B,
                "steps": [{"before": A, "commits": [B], "merge": D, **sizes, "share": 1}],
                "suspects": [],
            }
        ],
        "skipped": [{"commit": C, "reason": "why"}],
        "caveats": ["Mind."],
    }


@pytest.mark.parametrize(
    ("others", "status"),
    [
        ([(TIME, SAME), (TIME, MeasureVerdict(verdict="skipped"))], 0),
        ([(TIME, SAME), (METRIC, MeasureVerdict(verdict="unclear", base_value=0, value=0))], 0),
        ([(TIME, SAME), (METRIC, MeasureVerdict(verdict="unclear", base_value=0, value=3))], 4),
        ([(TIME, SAME), (METRIC, SAME.model_copy(update={"verdict": "unclear"}))], 4),
        ([(TIME, SAME), (TIME, MeasureVerdict(verdict="error"))], 4),
        ([(TIME, MeasureVerdict(verdict="unclear"))], 4),
        ([(TIME, MeasureVerdict(verdict="skipped"))], 4),
    ],
)
def test_no_slowdown_is_said_only_when_all_of_it_was_ruled_out(others, status):
    bisection = replace(NOTHING, others=others)
    assert bisection.status == status
    headline = terminal(bisection).splitlines()[-1]
    assert headline.startswith("Inconclusive" if status else "No slowdown")


def test_users_text_stays_text():
    odd = "@team <img src=x> `a` **b** [c](d) #12 | [red]\x1b[2J\n# e"
    metric = Measure(odd, odd)
    measure = CaseMeasure(TIME.case.model_copy(update={"id": odd}), "cpu", metric)
    answer = Answer(SLOWER, [replace(STEP, merge=C, notes=[odd])], False)
    others = [(measure, MeasureVerdict(verdict="error", reason=odd))]
    subjects = dict.fromkeys([A, B, C, D], odd)
    bisection = Bisection(A, D, 3, odd, [(measure, answer)], others, {C: odd}, subjects, [odd])
    page = Page(render_bisection_markdown(bisection))
    assert set(page.tags) == {"h3", "h4", "ul", "li", "code"}
    assert not any("@team" in piece or "#12" in piece for piece in page.prose)
    shown = "@team <img src=x> `a` **b** [c](d) #12 | [red]\\x1b[2J # e"
    assert page.text.count(shown) == terminal(bisection).count(shown) == 16


def test_long_lists_are_cut():
    commits = [f"{number:040}" for number in range(5000)]
    bisection = replace(found([replace(STEP, commits=commits)]), others=[(TIME, SAME)] * 5000)
    markdown = render_bisection_markdown(bisection)
    assert len(markdown) < 4000 and markdown.count("and 4,980 more") == 2
