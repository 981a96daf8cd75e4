import shlex
from datetime import timedelta

import pytest

from ci_bench.errors import ExitStatus, UsageError
from ci_bench.model.record import Caveat
from ci_bench.model.run import Measurement
from ci_bench.report.view import build_report
from tests.report.results import (
    BASE,
    HEAD,
    NOON,
    bare,
    case,
    comparison,
    failed,
    measurement,
    metric,
    row,
    run,
    whole_file,
)


def report(*results):
    return build_report(results)


def test_no_results_is_not_a_pass():
    with pytest.raises(UsageError, match="no results"):
        report()


@pytest.mark.parametrize("order", [1, -1])
def test_the_newest_of_two_files_wins_with_its_caveats(order):
    old = comparison(row("a", "slower", 1.3), caveats=["busy"])
    merged = build_report([old, comparison(row("a"), minute=5)][::order])
    assert (merged.status, merged.counts.total, merged.caveats) == (ExitStatus.FINE, 1, [])
    assert merged.measured_at == NOON + timedelta(minutes=5)


def test_another_runner_or_backend_replaces_nothing():
    merged = report(
        comparison(row("a", "slower", 1.3)),
        comparison(row("a"), runner="mac", minute=1),
        comparison(row("a", backend="cpu"), minute=2),
    )
    assert (merged.counts.regressions, merged.counts.same) == (1, 2)
    assert merged.regressions[0].place == "cuda (gpu-box)"


def test_a_retry_clears_a_broken_file_but_another_shard_does_not():
    broken = comparison(failed(whole_file(case("a").file)), shard=(1, 2))
    assert not report(broken, comparison(row("a"), shard=(1, 2), minute=1)).errors
    assert report(broken, comparison(row("a"), shard=(2, 2), minute=1)).errors


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([], "no case ran"),
        ([bare("a", "new", value=1.0)], "there was no baseline"),
        ([row("a", "unclear")], "most cases are unclear"),
    ],
)
def test_a_fine_runner_does_not_hide_an_inconclusive_one(rows, reason):
    merged = report(comparison(row("a"), row("b"), row("c")), comparison(*rows, runner="mac"))
    assert merged.status is ExitStatus.INCONCLUSIVE
    assert merged.headline == f"Inconclusive on mac: {reason}"
    assert merged.backends[0].runner == "mac"


def test_a_lone_run_does_not_hide_a_missing_baseline():
    merged = report(run(measurement("a", 1.0)), comparison(bare("b", "new"), method="stored"))
    assert merged.status is ExitStatus.INCONCLUSIVE


def test_the_lowest_status_but_zero_wins():
    dead = comparison(failed("a", "no driver", kind="unavailable"), runner="old")
    unclear = comparison(row("a", "unclear"), runner="mac")
    assert report(dead, unclear).status is ExitStatus.INFRASTRUCTURE
    assert report(dead).headline == "Incomplete: cuda unavailable"
    assert report(dead, unclear, comparison(failed("a"))).status is ExitStatus.REGRESSION


def test_a_run_that_was_interrupted_before_its_last_case_is_inconclusive():
    unreached = Measurement(case=case("c"), backend="cuda", interrupted=True)
    partial = report(run(measurement("a", 1.0), measurement("b", 1.0), unreached))
    assert partial.headline == "Inconclusive: the run was interrupted"
    assert partial.status is ExitStatus.INCONCLUSIVE


def test_shards_are_one_runner_and_a_missing_one_is_named():
    first, empty = comparison(row("a"), shard=(1, 2)), comparison(shard=(2, 2))
    both = report(first, empty)
    assert (both.status, len(both.backends), both.caveats) == (ExitStatus.FINE, 1, [])
    assert report(first).caveats == ["This covers only 1 of the 2 shards of gpu-box."]


def test_files_of_different_commits_get_a_caveat():
    merged = report(comparison(row("a"), commit=BASE, runner="mac"), comparison(row("a"), minute=1))
    assert merged.commit == HEAD
    assert merged.caveats == [
        "These results come from different commits: 9f2c41e (gpu-box), 3b7d0a5 (mac)."
    ]


def test_caveats_come_once_with_a_weakened_check_first():
    policy = Caveat(kind="policy", message="This change skips a.")
    merged = report(
        comparison(row("a"), caveats=["Busy.", policy]),
        comparison(row("a"), caveats=[policy], runner="mac"),
    )
    assert merged.caveats == ["This change skips a.", "gpu-box: Busy."]


def test_regressions_are_ranked_by_cost_whichever_way_a_metric_points():
    memory = metric("slower", 1.2, name="memory", unit="MB", higher_is_better=False)
    merged = report(
        comparison(
            row("time", "slower", 1.9),
            row("metrics", "faster", 0.7, metrics=[memory, metric("slower", 0.5)]),
        )
    )
    assert [entry.change for entry in merged.regressions] == ["-50%", "+90%", "+20%"]
    assert [entry.change for entry in merged.improvements] == ["-30%"]
    assert merged.headline == "2 regressions"


def test_a_known_error_is_not_grouped_with_a_new_one():
    merged = report(comparison(row("a"), failed("b", known=True), failed("c"), failed("d")))
    assert [error.names for error in merged.errors] == [["c", "d"]]
    assert [error.names for error in merged.known_errors] == [["b"]]
    assert merged.counts.new_errors == 2


def test_only_cases_that_share_a_name_show_their_file():
    merged = report(
        comparison(row(case("a", "x.py")), row(case("a", "y.py")), row(case("b", "y.py")))
    )
    assert [entry.name for entry in merged.others] == ["x.py::a", "y.py::a", "b"]


def test_the_command_names_the_worst_cases_exactly():
    titles = ["a[s='x y']", 'b[s="|\n$HOME"]', "c[s=日本]", "d"]
    rows = [row(title, "slower", 2 - index / 10) for index, title in enumerate(titles)]
    (command,) = report(comparison(*rows[::-1], command=["ci-bench", "check"])).commands
    filters = [word for title in titles[:3] for word in ("-k", case(title).id)]
    assert shlex.split(command) == ["ci-bench", "check", "--backend", "cuda", *filters]


@pytest.mark.parametrize(("title", "command"), [("a", []), ("a\x1b", None), ("a" * 5000, None)])
def test_no_command_is_better_than_a_wrong_one(title, command):
    assert report(comparison(row(title, "slower", 2), command=command)).commands == []
