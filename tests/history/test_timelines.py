from datetime import timedelta

import numpy as np
import pytest

from ci_bench.errors import UsageError
from ci_bench.history.changes import recent_regressions
from ci_bench.history.command import Filters
from ci_bench.model.run import MetricSpec
from tests.history.series import daily_runs, history_of, noisy, record, run_on_day
from tests.store.runs import commit_id, failed, failed_import, measured

STEP = noisy((1, 20), (1.3, 20))
RATE = MetricSpec(name="tokens", unit="tok/s", higher_is_better=True)


def runs_with(values, *, torch=lambda day: "2.8", source=lambda day: "v1"):
    return [
        run_on_day(day, measured("add", float(value), source=source(day)), torch=torch(day))
        for day, value in enumerate(values)
    ]


def test_cases_that_moved_at_one_commit_are_one_group(tmp_path):
    runs = daily_runs(
        up=STEP, far=STEP**2, down=1 / STEP, later=noisy((1, 30), (2, 10)), flat=noisy((1, 40))
    )
    later, group = history_of(tmp_path, runs).groups
    assert (later.commit, group.commit) == (commit_id(30), commit_id(20))
    assert group.shared_range == (commit_id(19), commit_id(20))
    assert [one.timeline.case.title for one in group.changes] == ["far", "up", "down"]
    assert [round(one.ratio, 1) for one in group.regressions] == [1.7, 1.3]


def test_a_runner_that_skips_commits_joins_the_group_within_its_range(tmp_path):
    weekly = [
        run_on_day(day, measured("add", 1.0 if day < 20 else 2.0), runner="nightly")
        for day in range(0, 40, 3)
    ]
    [group] = history_of(tmp_path, daily_runs(add=STEP) + weekly).groups
    assert group.commit == commit_id(20)
    assert group.changes[0].commit_range == (commit_id(18), commit_id(21))


def test_drifts_over_the_same_commits_are_one_group(tmp_path):
    slope = np.geomspace(1, 1.3, 60)
    history = history_of(tmp_path, daily_runs(a=slope * noisy((1, 60)), b=slope**2))
    [group] = recent_regressions(history)
    assert (group.kind, len(group.changes)) == ("drift", 2)


def test_each_measure_has_its_own_direction(tmp_path):
    runs = [
        run_on_day(day, measured("add", 1.0, metrics=[(RATE, 100 / value)] if day > 4 else []))
        for day, value in enumerate(STEP)
    ]
    history = history_of(tmp_path, runs)
    time, rate = history.timelines
    [change] = history.changes
    assert (time.unit, rate.unit, change.timeline) == ("s", "tok/s", rate)
    assert (change.is_regression, change.commit) == (True, commit_id(20))
    assert change.ratio == pytest.approx(1 / 1.3, abs=0.01)


def test_errors_are_gaps_that_widen_the_range(tmp_path):
    runs = daily_runs(add=STEP)
    runs[19:22] = [
        run_on_day(19, failed()),
        run_on_day(20, failed(kind="unavailable"), torch="none"),
        run_on_day(21, failed_import()),
    ]
    history = history_of(tmp_path, runs)
    stand_in, timeline = history.timelines
    assert (list(stand_in.errors), stand_in.levels) == ([0], [])
    assert {at: one.kind for at, one in timeline.errors.items()} == {
        19: "exception",
        20: "unavailable",
    }
    assert [(one.start, one.stop) for one in timeline.levels] == [(0, 21), (21, 39)]
    [change] = history.changes
    assert (change.cause, change.commit_range) == ("commit", (commit_id(18), commit_id(22)))


def test_reruns_and_shards_of_a_commit_are_one_point(tmp_path):
    runs = [
        run_on_day(0, measured("a", 1.0), shard=(1, 2)),
        run_on_day(0, measured("b", 5.0), shard=(2, 2)),
        *(run_on_day(0, one) for one in (measured("a", 2.0), measured("a", 9.0), failed("a"))),
        run_on_day(1, measured("a", 3.0), measured("b", [], skipped="no kernel")),
    ]
    a, b = history_of(tmp_path, runs).timelines
    assert (a.values.tolist(), a.errors, b.values.tolist()) == ([2, 3], {}, [5])


def test_a_spike_that_was_rerun_is_still_a_spike(tmp_path):
    reruns = [run_on_day(20, measured("add", 2.0)) for _ in range(8)]
    runs = daily_runs(add=noisy((1, 40))) + [
        run.model_copy(update={"time": run.time + timedelta(minutes=number)})
        for number, run in enumerate(reruns)
    ]
    assert history_of(tmp_path, runs).changes == []


def test_dirty_runs_and_damaged_files_are_left_out_and_named(tmp_path):
    dirty = [run_on_day(day, measured("add", 5.0), dirty=True) for day in range(20, 30)]
    record(tmp_path, daily_runs(add=noisy((1, 20))))
    damaged = next(tmp_path.glob(".ci-bench/summaries/*/*.json"))
    damaged.write_text("{")
    history = history_of(tmp_path, dirty)
    assert (history.changes, len(history.commits)) == ([], 19)
    assert damaged.name in history.caveats[0].message
    assert "uncommitted" in history.caveats[1].message


@pytest.mark.parametrize(
    ("differences", "cause", "explanation"),
    [
        ({"torch": lambda day: f"2.{8 + (day >= 20)}"}, "fingerprint", "torch from 2.8 to 2.9"),
        ({"source": lambda day: str(day >= 20)}, "benchmark", "the benchmark was edited"),
        ({"torch": lambda day: str(day >= 17)}, "commit", ""),
    ],
)
def test_a_step_is_blamed_on_the_commit_only_if_nothing_else_changed(
    tmp_path, differences, cause, explanation
):
    history = history_of(tmp_path, runs_with(STEP, **differences))
    [group] = history.groups
    assert (group.commit, group.cause, group.explanation) == (commit_id(20), cause, explanation)
    assert len(recent_regressions(history)) == (cause == "commit")


def test_a_step_between_nightly_runs_of_one_commit_is_the_machines(tmp_path):
    commits = [commit_id(day // 8) for day in range(40)]
    [change] = history_of(tmp_path, daily_runs(commits, add=STEP)).changes
    assert (change.cause, change.commit) == ("environment", commit_id(2))


def test_machines_that_take_turns_neither_make_a_step_nor_hide_one(tmp_path):
    on_slow = np.arange(100) // 5 % 2 == 1
    values = noisy((1, 50), (1.1, 50)) * np.where(on_slow, 1.4, 1)
    [change] = history_of(tmp_path, runs_with(values, torch=lambda day: str(on_slow[day]))).changes
    assert (change.cause, change.commit) == ("commit", commit_id(50))
    assert change.ratio == pytest.approx(1.1, abs=0.01)


def test_a_case_keeps_its_own_threshold(tmp_path):
    runs = [
        run_on_day(day, measured("a", value, threshold=0.5), measured("b", value))
        for day, value in enumerate(STEP.tolist())
    ]
    assert [one.timeline.case.title for one in history_of(tmp_path, runs).changes] == ["b"]


def test_filters_choose_timelines_and_may_not_match_nothing(tmp_path):
    both = measured("add"), measured("mul"), measured("mul", backend="cuda"), failed_import()
    record(tmp_path, [run_on_day(0, *both), run_on_day(0, *both, runner="mac")])
    [one] = history_of(tmp_path, [], Filters(["mul"], ["cuda"], ["mac"])).timelines
    assert (one.case.title, one.backend, one.runner) == ("mul", "cuda", "mac")
    with pytest.raises(UsageError, match="its runners box, mac"):
        history_of(tmp_path, [], Filters(["sub"]))


@pytest.mark.parametrize(
    ("levels", "is_news"),
    [
        ([(1, 20), (1.3, 5)], True),
        ([(1, 20), (1.3, 4)], False),
        ([(1, 20), (0.7, 10)], False),
        ([(1, 20), (1.3, 10), (1, 5)], False),
        ([(1, 20), (1.3, 10), (1.25, 10)], True),
        ([(1, 20), (1.3, 60)], False),
    ],
)
def test_a_regression_is_news_while_confirmed_recent_and_in_force(tmp_path, levels, is_news):
    history = history_of(tmp_path, daily_runs(add=noisy(*levels)))
    assert history.changes
    assert [group.commit for group in recent_regressions(history)] == [commit_id(20)] * is_news


def test_the_regression_of_a_removed_case_stops_being_news(tmp_path):
    assert recent_regressions(history_of(tmp_path, daily_runs(add=STEP)))
    assert not recent_regressions(history_of(tmp_path, [run_on_day(60, measured("other"))]))


def test_a_key_outlives_a_move_of_the_estimate(tmp_path):
    scatter = np.resize([0.99, 1.01], 30)
    runs = daily_runs(add=[*scatter[:20], 1.053, *(1.1 * scatter[:6]), *(1.112 * scatter)])
    [early] = history_of(tmp_path, runs[:27]).groups
    [late] = history_of(tmp_path, runs).groups
    assert (early.commit, late.commit) == (commit_id(20), commit_id(21))
    assert early.key == late.key


def test_a_slowdown_that_was_force_pushed_away_leaves_no_trace(project):
    commits = [project.commit() for _ in range(10)]
    project.git("reset", "--hard", commits[4])
    runs = daily_runs(commits, add=[1] * 5 + [2] * 5)
    history = history_of(project.root, [*runs, run_on_day(9, measured("new"), commit=commits[9])])
    [timeline] = history.timelines
    assert (timeline.commits.tolist(), history.changes) == (commits[:5], [])
    assert "force-push" in history.caveats[0].message
