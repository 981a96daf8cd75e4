"""From the differences that pairs saw to a row, and through the real command."""

import pytest

from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rule import Policy
from ci_bench.model.run import Measurement, OutputCheck, OutputDifference, ProcessSamples
from tests.report.results import case, run


def side(kinds, **fields):
    """One pair for each item: the kind of difference that it saw, or None."""
    processes = [
        ProcessSamples(
            calls=1,
            seconds=[1.0],
            pair=number,
            output=OutputCheck(
                differences=[OutputDifference(kind=kind, message=kind)] if kind else []
            ),
        )
        for number, kind in enumerate(kinds)
    ]
    own_version = fields.pop("own_version", False)
    return run(
        Measurement(
            case=case("a", **fields), backend="cpu", processes=processes, own_version=own_version
        )
    )


STEADY = [None] * 5


@pytest.mark.parametrize(
    ("base", "head", "outcome", "caveat"),
    [
        (side(STEADY), side(["values"] * 5), "flag", ""),
        (side(STEADY, output="match"), side(["values"] * 5), "error", "relaxes the output rule"),
        (side(STEADY), side(["values"] * 5, output="match"), "error", ""),
        (side(STEADY), side(["values"] * 5, tolerance=0.5), "flag", "base's was used"),
        (side(STEADY), side(["shape"] * 5), "error", ""),
        (side([None, "values"] * 3), side(["non-finite"] * 6), "error", ""),
        (side([*STEADY, "values"]), side(["values"] * 6), None, ""),
        (side([*STEADY, "shape"]), side(["shape"] * 6), None, ""),
        (side(STEADY), side(["values"] * 4 + [None]), None, ""),
        (side(STEADY[:3]), side(["values"] * 3), None, "too few pairs"),
        (side([None, "values"]), side(["values"] * 2), None, ""),
        (side(STEADY), side(["non-finite"] + [None] * 4), None, "too few workers"),
        (side(STEADY, own_version=True), side(["shape"] * 5), None, ""),
        (side(STEADY, own_version=True), side(["non-finite"] * 5), "error", ""),
    ],
)
def test_a_difference_counts_if_every_pair_has_it_and_base_is_steady(base, head, outcome, caveat):
    [row], caveats = judge_pairs(base, head, Policy())
    assert ("error" if row.newly_broken else "flag" if row.output_change else None) == outcome
    assert [caveat in one.message for one in caveats] == [True] * bool(caveat)


BENCHMARKS = """
import os, random
import mylib

def declare(name, function, **options):
    benchmark(framework="python", name=name, **options)(
        lambda device: lambda: (sum(range(2000)), function())
    )

declare("broken", lambda: {"loss": mylib.LOSS})
declare("shorter", lambda: [0.5] * mylib.LENGTH)
declare("scaled", lambda: mylib.SCALE * 2)
declare("strict", lambda: mylib.SCALE * 2, output="match")
declare("tolerant", lambda: mylib.SCALE * 2, output="match", tolerance=0.5)
declare("ignored", lambda: mylib.LOSS, output="ignore")
declare("waived", lambda: mylib.LOSS)
declare("unseeded", lambda: mylib.SCALE + os.urandom(8).hex().count("a") + os.getpid())

@benchmark(framework="python", output="match")
def seeded(device):
    for _ in range(mylib.LENGTH):
        random.random()
    return lambda: [random.random() for _ in range(100)]

class Unreadable(dict):
    def __iter__(self):
        os._exit(7)

declare("unreadable", Unreadable)
"""


def test_a_check_compares_what_both_sides_return(project):
    project.benchmarks(BENCHMARKS)
    project.write("mylib.py", "LOSS, LENGTH, SCALE = 0.25, 3, 1.0")
    project.branch()
    project.write("mylib.py", "LOSS, LENGTH, SCALE = float('nan'), 2, 1.25")
    project.settings('ignore-output = "waived"')
    outcome = project.check()
    assert "alters the ignore-output setting from none to waived" in outcome.caveats
    errors = {row["benchmark"]: row["error"] for row in outcome.rows if row["error"]}
    assert {name: error["message"] for name, error in errors.items()} == {
        "broken": "result[1]['loss'] has a new NaN or infinity: 0.25 → nan",
        "shorter": "result[1] has shape (2,), not (3,)",
        "strict": "largest difference 0.5, at result[1]: 2 → 2.5",
    }
    assert {(error["kind"], error["known"]) for error in errors.values()} == {
        ("wrong-result", False)
    }
    flagged = {
        row["benchmark"]: row["output_change"] for row in outcome.rows if row["output_change"]
    }
    assert (list(flagged), flagged["scaled"]["largest"]) == (["scaled"], 0.5)
    assert outcome.status == 1
    assert "3 new errors, 1 changed output" in outcome.stdout
    assert outcome.row("unreadable")["ratio"]
    assert "Outputs were not compared, since reading them failed: unreadable" in outcome.caveats
    assert not list(project.temporary.iterdir())
