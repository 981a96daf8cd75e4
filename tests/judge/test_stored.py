import math
import tempfile
from pathlib import Path

import numpy as np
import pytest

from ci_bench.errors import ExitStatus
from ci_bench.judge.outcome import Outcome
from ci_bench.judge.rule import Policy
from ci_bench.judge.stored import compare_runs, judge_stored, stored_baseline
from ci_bench.model.run import MetricSpec
from ci_bench.store.baseline import find_baseline
from ci_bench.store.store import open_store
from tests.store.runs import ancestors_of, commit_id, failed, failed_import, measured, run_at

QUIET = Policy(assumed_noise=0.002)
RATE = MetricSpec(name="tokens", unit="1/s", higher_is_better=True)
MEMORY = MetricSpec(name="memory", unit="B", higher_is_better=False)


def baseline_of(past, head, base=None):
    with tempfile.TemporaryDirectory() as folder, open_store("store", Path(folder)) as store:
        store.add(past)
        return find_baseline(store, ancestors_of(len(past) - 1 if base is None else base), head)


def judge(past, *measurements, base=None, policy=None, selected=lambda series: True):
    head = run_at("head", *measurements)
    baseline = baseline_of(past, head, base)
    rows, caveats = judge_stored(head, baseline, policy or Policy(), selected)
    return rows, " ".join(caveat.message for caveat in caveats)


def history(*levels):
    """Oldest first, with a jitter of 0.4%."""
    return [
        run_at(at, measured("add", level * (1 + 0.004 * math.sin(2 * at))))
        for at, level in enumerate(levels)
    ]


def verdicts(rows):
    return {row.case.title: row.verdict for row in rows}


def suite(times):
    return [measured(f"op{at}", float(seconds)) for at, seconds in enumerate(times)]


@pytest.mark.parametrize(("seconds", "verdict"), [(1.0, "same"), (1.1, "slower"), (0.9, "faster")])
def test_a_steady_history_resolves_small_changes(seconds, verdict):
    [row], _ = judge(history(*[1] * 10), measured("add", seconds))
    assert (row.verdict, row.method, row.baseline.runs) == (verdict, "stored", 10)
    assert row.interval[0] < seconds < row.interval[1]


def test_noise_is_assumed_until_a_case_has_five_runs():
    [row], _ = judge(history(1, 1, 1, 1), measured("add", 1.15))
    assert (row.verdict, row.baseline.noise) == ("unclear", None)
    assert "10% is assumed" in row.reason
    assert judge(history(1, 1, 1, 1, 1), measured("add", 1.15))[0][0].verdict == "slower"
    assert judge(history(1), measured("add", 1.6))[0][0].verdict == "slower"


def test_a_second_push_is_still_compared_with_base():
    past = [*history(*[1] * 8), run_at("first push", measured("add", 1.3))]
    [row], _ = judge(past, measured("add", 1.3), base=7)
    assert (row.verdict, row.baseline.commit) == ("slower", commit_id(7))


@pytest.mark.parametrize("runs_since", range(6))
def test_one_lucky_run_flags_nothing_and_hides_nothing(runs_since):
    past = history(*[1] * 10, 0.7, *[1] * runs_since)
    assert judge(past, measured("add", 1.0))[0][0].verdict in ("same", "unclear")
    assert judge(past, measured("add", 1.2))[0][0].verdict == "slower"


@pytest.mark.parametrize("runs_since", range(1, 7))
def test_an_accepted_step_is_not_blamed_on_later_changes(runs_since):
    past = history(*[1] * 10, *[1.3] * runs_since)
    assert judge(past, measured("add", 1.3))[0][0].verdict in ("same", "unclear")
    assert judge(past, measured("add", 1.5))[0][0].verdict == "slower"


def test_undoing_a_fresh_gain_is_not_called_same():
    [row], _ = judge(history(*[1] * 10, 0.7), measured("add", 1.0))
    assert row.verdict == "unclear"
    assert "times the newest" in row.reason


def test_a_case_that_spikes_is_not_slower_for_spiking_again():
    past = history(*[1] * 8, 1.3, *[1] * 8)
    [row], _ = judge(past, measured("add", 1.32))
    assert (row.verdict, "came back" in row.reason) == ("unclear", True)
    assert judge(past, measured("add", 1.6))[0][0].verdict == "slower"


def test_a_slow_machine_is_inconclusive_but_hides_no_larger_slowdown():
    past = [run_at(at, *suite([1] * 8)) for at in range(10)]
    rows, said = judge(past, *suite([1.2] * 8))
    assert Outcome.of_rows(rows).status == ExitStatus.INCONCLUSIVE
    assert "most benchmarks take about 20% more" in said
    rows, _ = judge(past, *suite([1.5] + [1.2] * 7))
    assert [row.case.title for row in rows if row.regressed] == ["op0"]
    rows, _ = judge(past, *suite([2] * 8))
    assert all(row.regressed for row in rows)


@pytest.mark.parametrize(
    ("draw", "allowed"),
    [
        (lambda random, shape: random.normal(0, 0.02, shape), 4),
        (lambda random, shape: 0.015 * random.standard_t(4, shape), 12),
        (
            lambda random, shape: (
                random.normal(0, 0.01, shape) + 0.2 * (random.random((shape[0], 1)) < 0.1)
            ),
            4,
        ),
    ],
    ids=["normal", "heavy tails", "slow machine"],
)
def test_unchanged_pull_requests_seldom_raise_any_alarm(draw, allowed):
    """Of 200. The promised rate is 2%; tails that no earlier run has shown cost more."""
    random, alarms = np.random.default_rng(1), 0
    for _ in range(20):
        runs = [run_at(at, *suite(row)) for at, row in enumerate(np.exp(draw(random, (30, 8))))]
        baseline = baseline_of(runs[:20], runs[-1])
        for head in runs[20:]:
            rows, _ = judge_stored(head, baseline, Policy(), lambda series: True)
            alarms += any(row.regressed for row in rows)
    assert alarms <= allowed


@pytest.mark.parametrize(
    ("base", "reason"),
    [
        (measured("add", 0.0), "value is 0 at base"),
        (measured("add", math.nan), "no finite value at base"),
        (measured("add", [], skipped="no GPU"), "skipped at base"),
    ],
)
def test_an_unusable_baseline_gives_no_ratio_and_the_reason(base, reason):
    [stored], _ = judge([run_at(0), run_at(1, base)], measured())
    [compared] = compare_runs(run_at(0, base), run_at(1), Policy()).rows
    for row in (stored, compared):
        assert (row.verdict, row.ratio, row.baseline, row.value) == ("unclear", None, None, 1.0)
        assert reason in row.reason


@pytest.mark.parametrize("head", [measured("add", 0.0), measured("add", 1e-9, did_no_work=True)])
def test_a_head_that_measured_nothing_is_not_faster(head):
    [row], _ = judge(history(1), head)
    assert (row.verdict, row.ratio) == ("unclear", None)


def test_a_missing_case_is_new_only_where_the_runner_has_runs():
    assert verdicts(judge(history(1), measured(), measured("mul"))[0])["mul"] == "new"
    rows, _ = judge([run_at(0, runner="other")], measured())
    assert (rows[0].verdict, Outcome.of_rows(rows).status) == ("unclear", ExitStatus.INCONCLUSIVE)
    assert "no run of runner box" in rows[0].reason


@pytest.mark.parametrize(
    ("past", "reason"),
    [
        (run_at(0, torch="2.7"), "torch from 2.7 to 2.8"),
        (run_at(0, measured(source="v0")), "edited"),
    ],
)
def test_an_unlike_run_is_no_baseline_but_compare_uses_it_and_says_so(past, reason):
    head = measured("add", 3.0)
    [row], said = judge([past], head)
    assert (row.verdict, row.ratio) == ("unclear", None)
    assert reason in row.reason
    assert reason in said
    comparison = compare_runs(past, run_at(1, head), Policy())
    assert comparison.rows[0].verdict == "slower"
    assert reason in comparison.caveats[0].message


def test_an_error_is_known_fixed_or_new_by_what_base_did():
    past = [run_at(0, failed("known"), failed("fixed"), failed("other", "oom"), measured("new"))]
    rows, _ = judge(past, failed("known"), measured("fixed"), failed("other"), failed("new"))
    assert [row.known for row in rows] == [True, False, False, False]
    assert (rows[1].verdict, rows[1].ratio) == ("fixed", None)
    assert Outcome.of_rows(rows[:2]).status == ExitStatus.FINE


@pytest.mark.parametrize(
    ("past", "base"), [(run_at(0, failed()), 3), (run_at(0, failed(), torch="2.7"), 0)]
)
def test_an_error_seen_elsewhere_excuses_only_the_same_message(past, base):
    [row], said = judge([past], failed(), base=base)
    assert row.known
    assert "counts as known" in said
    assert not judge([past], failed(message="KeyError: 'mask'"), base=base)[0][0].known
    assert judge([past], measured(), base=base)[0][0].verdict == "unclear"


@pytest.mark.parametrize("error", [failed(), failed_import()])
def test_an_error_that_base_had_got_rid_of_is_new(error):
    [row], _ = judge([run_at(0, error), run_at(1)], error)
    assert row.newly_broken


def test_a_flaky_failure_of_base_hides_no_slowdown():
    [row], _ = judge([run_at(0), run_at(0, failed())], measured("add", 3.0), base=0)
    assert row.verdict == "slower"


def test_removal_is_told_only_of_selected_cases_that_base_itself_had():
    past = [run_at(0, measured(), measured("long gone")), run_at(1, *suite([1, 1]), measured())]
    rows, said = judge(past, measured(), selected=lambda old: old.case.title != "op1")
    assert [row.case.title for row in rows if row.verdict == "removed"] == ["op0"]
    assert "This change removes op0." in said
    rows, said = judge(past, measured(), base=2)
    assert "removed" not in verdicts(rows).values()
    assert "or a commit since" in said


def test_a_partial_run_of_base_leaves_the_other_cases_their_history():
    past = [run_at(0, measured(), measured("mul", threshold=0.05)), run_at(1, measured())]
    rows, said = judge(past, measured(), measured("mul", 1.5, threshold=0.9), policy=QUIET)
    assert (rows[1].verdict, rows[1].threshold) == ("slower", 0.05)
    assert "mul is stale" in said
    assert "loosens the threshold of mul" in said


def test_a_dead_backend_removes_nothing():
    rows, _ = judge([run_at(0, measured(), measured("mul"))], failed(kind="unavailable"))
    assert verdicts(rows) == {"add": "error"}


def test_stored_baseline_gives_the_level_and_the_noise():
    key, baseline = measured().key, baseline_of(history(*[2] * 6), run_at("head"))
    stored = stored_baseline(baseline, key)
    assert (stored.commit, stored.runs) == (commit_id(5), 6)
    assert stored.seconds == pytest.approx(2, rel=0.005)
    assert 0.003 < stored.noise < 0.006
    assert stored_baseline(baseline, measured("mul").key) is None


def test_compare_works_across_a_change_of_scale():
    base, head = run_at(0, measured("add", 990e-9)), run_at(1, measured("add", 1.1e-6))
    [row] = compare_runs(base, head, QUIET).rows
    assert (row.verdict, row.ratio) == ("slower", pytest.approx(1.111, abs=0.001))


def test_compare_lists_a_gain_beside_a_loss():
    rows = compare_runs(run_at(0, *suite([1, 1])), run_at(1, *suite([1.3, 0.7])), QUIET).rows
    assert verdicts(rows) == {"op0": "slower", "op1": "faster"}


def test_each_metric_has_its_own_direction():
    base = run_at(0, measured(metrics=[(RATE, 100), (MEMORY, 100)]))
    head = run_at(1, measured(metrics=[(RATE, 50), (MEMORY, 50)]))
    [row] = compare_runs(base, head, QUIET).rows
    assert [one.verdict for one in row.metrics] == ["slower", "faster"]
    assert [one.ratio for one in row.metrics] == pytest.approx([0.5, 0.5])
    assert (row.verdict, row.regressed) == ("same", True)


def test_a_metric_that_is_new_or_in_another_unit_has_no_ratio():
    base = run_at(0, measured(metrics=[(MEMORY.model_copy(update={"unit": "MB"}), 1)]))
    head = run_at(1, measured(metrics=[(MEMORY, 1e6), (RATE, 50)]))
    [row] = compare_runs(base, head, QUIET).rows
    assert [(one.verdict, one.ratio) for one in row.metrics] == [("unclear", None), ("new", None)]


def test_compare_removes_nothing_that_head_did_not_set_out_to_run():
    base = run_at(0, measured(), measured("mul"), measured(backend="cuda"))
    whole = compare_runs(base, run_at(1), Policy())
    assert [row.case.title for row in whole.rows if row.verdict == "removed"] == ["mul"]
    assert len(compare_runs(base, run_at(1, shard=(1, 2)), Policy()).rows) == 1


def test_a_faster_machine_does_not_make_a_slowdown_same():
    past = [run_at(at, *suite([1] * 8)) for at in range(10)]
    rows, _ = judge(past, *suite([1] + [0.77] * 7))
    assert (rows[0].verdict, "may hide a slowdown" in rows[0].reason) == ("unclear", True)


def test_a_much_faster_machine_is_no_gain_of_imported_results():
    def imported(times):
        return [
            one.model_copy(update={"case": one.case.model_copy(update={"framework": "imported"})})
            for one in suite(times)
        ]

    past = [run_at(at, *imported([1] * 8)) for at in range(10)]
    rows, _ = judge(past, *imported([0.55] + [0.42] * 7))
    assert {row.verdict for row in rows} == {"unclear"}
