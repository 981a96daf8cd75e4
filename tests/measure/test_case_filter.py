"""What `-k` selects."""

import pytest
from _pytest.mark.expression import Expression
from hypothesis import given, settings
from hypothesis import strategies as st

from ci_bench.measure.case_filter import MAX_NESTING, CaseFilter
from ci_bench.measure.selection import Selection
from ci_bench.model.run import Case


def case(title, file="b/bench_a.py", tags=()):
    return Case(id=f"{file}::{title}", file=file, benchmark=title.split("[")[0], tags=list(tags))


CASES = [
    case("ReLU[dtype=float16,shape=(2, 3)]"),
    case("ReLU[dtype=float32,shape=(2, 3)]"),
    case("relu"),
    case("causal_attention[text=this or that]", tags=["slow"]),
    case("MatMul", file="b/bench_b.py"),
]


def chosen(*patterns, cases=CASES):
    fitted = CaseFilter(patterns).fitted_to(cases)
    return [index for index, one in enumerate(cases) if fitted.matches(one)]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("ReLU", [0, 1]),
        ("relu", [2]),
        ("(2, 3)", [0, 1]),
        ("this or that", [3]),
        ("RELU", [0, 1, 2]),
        (" matmul ", [4]),
        ("SHAPE=(2, 3)", [0, 1]),
        ("relu and float16", [0]),
        ("relu AND\N{NO-BREAK SPACE}Not dtype=float16", [1, 2]),
        ("matmul or relu and float32", [1, 4]),
        ("(matmul or relu)and(float32)", [1]),
        ("not (relu or slow)", [4]),
        ("relu[dtype=float16,shape=(2, 3)] or matmul", [0, 4]),
        ("b/bench_a.py::relu or bench_b.py::MatMul", [2, 4]),
        ("b/bench_a.py::RELU", []),
        ("b/bench_a.py::gone[text=relu or matmul]", []),
    ],
)
def test_a_pattern_is_read_as_typed_and_else_as_pytest_reads_it(pattern, expected):
    assert chosen(pattern) == expected


def test_each_of_several_patterns_has_its_own_reading():
    assert chosen("relu", "matmul") == [2, 4]


def test_a_case_that_the_tags_leave_out_settles_no_reading():
    cases = [case("relu"), case("ReLU", tags=["quick"])]
    assert Selection(["b"], ["relu"], ["quick"]).fitted_to(cases).matches(cases[1])


TEXT = st.lists(st.sampled_from([*"aAb ()[]", " or ", " and ", "not "]), max_size=6).map("".join)
SEEDED = settings(derandomize=True, database=None, deadline=None)


@SEEDED
@given(st.sets(TEXT, min_size=1), TEXT)
def test_text_that_an_id_holds_selects_as_before_and_an_id_selects_itself(values, text):
    cases = [case(f"f[x={value};]") for value in sorted(values)]
    if holding := [index for index, one in enumerate(cases) if text in one.id]:
        assert chosen(text, cases=cases) == holding
    assert chosen(cases[0].id, cases=cases) == [0]


EXPRESSIONS = st.recursive(
    st.sampled_from(["RELU", "Float16", "MATMUL", "Attention"]),
    lambda inner: st.one_of(
        inner.map("not {}".format),
        inner.map("({})".format),
        st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or"]), inner),
    ),
    max_leaves=8,
)


@SEEDED
@given(EXPRESSIONS)
def test_an_expression_means_what_it_means_to_pytest(text):
    evaluate = Expression.compile(text).evaluate
    assert chosen(text) == [
        index
        for index, one in enumerate(CASES)
        if evaluate(lambda word, name=one.id: word.lower() in name.lower())
    ]


@pytest.mark.parametrize(
    ("pattern", "is_shown"),
    [
        ("relu", True),
        ("not relu", True),
        ("not broken", False),
        ("b/bench_a.py::relu", False),
        ("b/bench_a.py::relu or b/bench_broken.py::f", True),
        ("not b/bench_a.py::relu", True),
    ],
)
def test_a_broken_file_is_shown_if_it_might_hold_a_match(pattern, is_shown):
    file = "b/bench_broken.py"
    cases = [*CASES, Case(id=file, file=file, benchmark="bench_broken")]
    assert (len(CASES) in chosen(pattern, cases=cases)) == is_shown


@pytest.mark.parametrize(
    ("pattern", "advice"),
    [
        ("atention", "did you mean causal_attention?"),
        ("relu and matmull", "did you mean MatMul?"),
        ("dtype=flaot16", "did you mean dtype=float16 or dtype=float32?"),
        ("b/bench_b.py::matmul", "did you mean b/bench_b.py::MatMul"),
        ("zzz", "the benchmarks are ReLU, relu, causal_attention, MatMul"),
        ("relu and", "no expression, since a name is missing at its end"),
        ("(relu or matmul", "a ) is missing"),
        ("relu not float16", "'and' or 'or' is missing before 'not'"),
        ("not " * 2000 + "relu", f"nested over {MAX_NESTING} deep"),
    ],
    ids=lambda value: value[:20],
)
def test_with_no_match_the_advice_names_what_is_near_or_wrong(pattern, advice):
    assert chosen(pattern) == []
    assert advice in CaseFilter([pattern]).advice(CASES)
