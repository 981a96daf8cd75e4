"""The names that benchmark files import."""

import inspect

import pytest

import ci_bench
from ci_bench import Call, Metric, benchmark, shared, skip

# For each name: the arguments that may be positional, in order, and then the keywords' defaults.
SIGNATURES = {
    "benchmark": (
        [],
        {"params": None, "name": None, "backends": None, "tags": (), "threshold": None}
        | {"output": "flag", "tolerance": None},
    ),
    "Call": (
        ["function"],
        {"args": (), "reset": None, "teardown": None, "state": None, "metrics": ()}
        | {"check": None, "flops": None, "bytes_moved": None},
    ),
    "Metric": (["name", "read"], {}),
    "shared": (["function"], {}),
    "skip": (["reason"], {}),
}
REQUIRED_KEYWORDS = {"benchmark": ["framework"], "Metric": ["unit", "higher_is_better"]}


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_call_written_for_the_release_still_binds_with_the_same_defaults(name):
    positional, defaults = SIGNATURES[name]
    signature = inspect.signature(getattr(ci_bench, name))
    keywords = dict.fromkeys(REQUIRED_KEYWORDS.get(name, []))
    assert name in ci_bench.__all__
    assert list(signature.bind(*positional, **keywords).arguments.items())[: len(positional)] == [
        (one, one) for one in positional
    ]
    assert {one: signature.parameters[one].default for one in defaults} == defaults
    signature.bind(**dict.fromkeys(positional), **keywords, **defaults)


def test_a_call_has_no_keyword_arguments_unless_it_is_given_some():
    assert Call(sorted).kwargs == {}
    assert Call(sorted, kwargs={"reverse": True}).kwargs == {"reverse": True}


def test_a_metric_keeps_what_it_is_given():
    metric = Metric("speed", max, unit="tokens/s", higher_is_better=True)
    assert (metric.name, metric.read, metric.unit) == ("speed", max, "tokens/s")
    assert list(Call(sorted, metrics=[metric]).metrics) == [metric]


@pytest.mark.parametrize(
    ("framework", "output"), [("torch", "flag"), ("mlx", "match"), ("python", "ignore")]
)
def test_the_decorator_takes_each_documented_value(framework, output):
    decorator = benchmark(
        framework=framework,
        output=output,
        params={"length": [128], "model": {"small": object()}},
        backends=["cpu"],
        tags=["quick"],
        threshold=0.05,
        tolerance=1e-3,
    )
    assert callable(decorator)


def test_shared_builds_once_for_each_choice_of_arguments():
    load = shared(lambda size: [size])
    assert load(1) is load(1)
    assert load(2) == [2]


def test_skip_passes_a_benchmarks_own_handlers():
    with pytest.raises(BaseException, match="not today") as raised:
        skip("not today")
    assert not isinstance(raised.value, Exception)
