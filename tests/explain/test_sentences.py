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
            profile(entry("aten::mm", 50)),
            profile(entry("aten::mm", 55), autograd_nodes=18),
            "Autograd now records",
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
