"""From two profiles to one sentence. Base takes 10 ms, and head 15."""

import pytest

from ci_bench.explain.explanation import explain
from ci_bench.explain.profile import GraphBreak
from tests.explain.profiles import EDITED, UNTOUCHED, entry, profile

PRODUCT = entry("aten::mm", 10)
BASE = profile(PRODUCT)
NEW = {"at": (EDITED,)}


def sentence(head, base=BASE, on_gpu=False):
    return explain(base, head, 1.5, on_gpu=on_gpu).summary


def test_causes_come_largest_first_with_their_share():
    head = profile(PRODUCT, entry("aten::add", 1.45, **NEW), entry("aten::copy_", 3.55, 24, **NEW))
    found = explain(BASE, head, 1.5, on_gpu=False)
    assert found.summary == (
        "An added copy: `aten::copy_` 0 → 24 calls, 71% of the added time, from model.py:88."
    )
    assert [(one.name, round(one.share, 2)) for one in found.causes] == [
        ("aten::copy_", 0.71),
        ("aten::add", 0.29),
    ]


@pytest.mark.parametrize(
    ("base", "head", "words"),
    [
        (
            BASE,
            profile(entry("aten::mm", 15, dtypes=["float64"], inputs="wide")),
            "A dtype change (float32 → float64): `aten::mm`",
        ),
        (
            profile(entry("aten::native_layer_norm", 10)),
            profile(entry("aten::var", 9, **NEW), entry("aten::sub", 6, **NEW)),
            "A lost fused kernel (`aten::native_layer_norm` 1 → 0 calls): `aten::var` 0 → 1",
        ),
        (
            BASE,
            profile(entry("aten::mm", 15, 64)),
            "as from a Python loop (1 → 64 operations): `aten::mm` 1 → 64 calls",
        ),
        (
            profile(entry("compiled region", 10)),
            profile(
                entry("compiled region", 15, 2),
                graph_breaks=[GraphBreak(reason="generic_jump TensorVariable()", stack=[EDITED])],
            ),
            "A new graph break (a branch on a tensor's value): compiled region 1 → 2 calls",
        ),
        (
            profile(PRODUCT, compilations=1),
            profile(PRODUCT, entry("torch.compile", 5, None, kind="python"), compilations=9),
            "A new recompile (1 → 9 graphs)",
        ),
        (
            BASE,
            profile(PRODUCT, entry("tokenise", 5, 3, kind="python", at=(UNTOUCHED, EDITED))),
            "Python in `tokenise` 0 → 3 calls, 100% of the added time, from model.py:88.",
        ),
        (
            BASE,
            profile(entry("aten::mm", 15, inputs="larger")),
            "`aten::mm` (on other shapes), 100%",
        ),
    ],
)
def test_the_usual_causes_are_named(base, head, words):
    assert words in sentence(head, base)


def test_more_products_are_no_part_of_a_softmax_that_is_gone():
    base = profile(PRODUCT, entry("aten::_softmax", 1))
    assert sentence(profile(entry("aten::mm", 16, 2)), base).startswith("`aten::mm` 1 → 2 calls")


def test_without_kernels_a_longer_wait_for_the_gpu_is_no_cause():
    base, head = (profile(entry("aten::_local_scalar_dense", time)) for time in (10, 15))
    assert sentence(head, base, on_gpu=True).startswith("The profile does not account")


def test_reading_a_value_is_a_synchronisation_only_on_a_gpu():
    head = profile(PRODUCT, entry("aten::_local_scalar_dense", 5, 12, **NEW))
    assert sentence(head, on_gpu=True).startswith("A host-device synchronisation: `aten::_local")
    assert sentence(head).startswith("`aten::_local_scalar_dense` 0 → 12 calls")


def test_on_a_gpu_kernels_explain_it_before_the_host_that_waits_for_them():
    base = profile(entry("aten::item", 10), entry("aten::mm", 10, kind="kernel"))
    kernel = entry("aten::mm", 15, kind="kernel", inputs="larger", kernels=["gemm_128x64"])
    [cause] = explain(base, profile(entry("aten::item", 15), kernel), 1.5, on_gpu=True).causes
    assert (cause.name, cause.kind, cause.share) == ("aten::mm", "kernel", pytest.approx(1))
    assert "gemm_128x64" in cause.detail


@pytest.mark.parametrize(
    ("head", "ending"),
    [
        (profile(PRODUCT, milliseconds=15), "slowdown."),
        (profile(PRODUCT), "which did not show in it."),
        (profile(entry("aten::mm", 11), milliseconds=15), "slowdown."),
        (profile(entry("aten::mm", [5, 5, 5, 20, 20, 20, 20]), milliseconds=15), "slowdown."),
        (
            profile(PRODUCT, entry("aten::add", 0.5, **NEW)),
            "`aten::add` 0 → 1 call, at model.py:88.",
        ),
    ],
)
def test_what_does_not_account_for_the_slowdown_is_no_cause(head, ending):
    found = explain(BASE, head, 1.5, on_gpu=False)
    assert found.summary.startswith("The profile does not account for the slowdown")
    assert (found.summary.endswith(ending), found.causes, found.diagnosis) == (True, [], None)


def test_with_autograd_a_small_growth_of_the_same_operator_counts():
    head = profile(entry("aten::mm", 10.4), autograd_nodes=18)
    summary = explain(BASE, head, 1.04, on_gpu=False).summary
    assert summary.startswith("Autograd now records")
    assert "`aten::mm` takes 4% longer" in summary


def test_unchanged_work_is_a_cause_if_the_calls_without_a_profiler_bear_it_out():
    slow = entry("aten::mm", 15)
    assert sentence(profile(slow, milliseconds=15)).startswith("`aten::mm` takes 1.5x as long")
    assert sentence(profile(slow)).endswith("which did not show in it.")


@pytest.mark.parametrize("before", [0.015, 0.025, 0.04])
def test_an_unchanged_operator_is_not_blamed_for_more_than_the_call_takes(before):
    base = profile(entry("aten::add", before), milliseconds=0.02)
    head = profile(entry("aten::add", 0.054), milliseconds=0.034)
    assert explain(base, head, 1.7, on_gpu=False).causes == []


def test_what_the_profiler_adds_to_small_operators_is_not_the_largest_cause():
    views = entry("aten::view", 3, 1000, **NEW)  # They take 0.5 ms with no profiler.
    python = entry("forward", 2.5, kind="python", **NEW)
    head = profile(PRODUCT, views, python, entry("aten::sort", 2.5, **NEW), milliseconds=13)
    first, *others = explain(BASE, head, 1.3, on_gpu=False).causes
    assert (first.name, first.share) == ("aten::sort", pytest.approx(2.5 / 3, abs=0.01))
    assert [(one.name, round(one.head_seconds, 4)) for one in others] == [("aten::view", 0.0005)]


def test_times_are_quoted_at_the_speed_of_the_timed_pairs():
    head = profile(PRODUCT, entry("aten::add", 5, **NEW))
    [cause] = explain(BASE, head, 1.5, 0.004, on_gpu=False).causes
    assert cause.head_seconds == pytest.approx(0.002)


def test_a_renamed_function_is_not_blamed_for_what_it_always_took():
    base = profile(entry("old_name", 10, kind="python"))
    head = profile(entry("new_name", 10.2, kind="python", **NEW), entry("aten::add", 4.8, **NEW))
    assert [one.name for one in explain(base, head, 1.5, on_gpu=False).causes] == ["aten::add"]


def test_as_many_graphs_as_before_are_no_new_recompile():
    base, head = (
        profile(entry("torch.compile", time, 0, kind="python"), milliseconds=time, compilations=7)
        for time in (10, 15)
    )
    assert "recompile" not in sentence(head, base)


def test_a_graph_break_that_is_met_again_is_not_new():
    known = GraphBreak(reason="print", stack=[UNTOUCHED])
    head = profile(PRODUCT, entry("aten::add", 5, **NEW), graph_breaks=[known, known])
    assert "graph break" not in sentence(head, profile(PRODUCT, graph_breaks=[known]))


def test_a_function_that_base_did_not_count_has_no_count_of_0():
    head = profile(PRODUCT, entry("tokenise", 5, 3, kind="python"))
    assert "→" not in sentence(head, profile(PRODUCT, uncounted=["python"]))


def test_other_whole_numbers_are_not_other_shapes():
    base = profile(entry("aten::sort", 10, dtypes=[], inputs="int32", shapes="same"))
    head = profile(entry("aten::sort", 15, dtypes=[], inputs="int64", shapes="same"))
    assert "(on other dtypes)" in sentence(head, base)
