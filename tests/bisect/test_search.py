"""The search, on simulated measurements."""

import pytest

from tests.bisect.simulated_history import SimulatedHistory


def named(answer):
    return answer.outcome, [[int(one) for one in step.commits] for step in answer.steps]


def test_every_commit_can_be_found_with_each_built_once():
    for culprit in range(1, 65):
        history = SimulatedHistory({culprit: 1.1})
        answer = history.bisect()
        assert named(answer) == ("commit", [[culprit]])
        assert answer.steps[0].before == str(culprit - 1)
        assert (history.comparisons, len(history.built)) == (8, 8) and history.most_held <= 4


def test_neighbours_need_no_search():
    assert named(SimulatedHistory({1: 1.1}, commits=1).bisect()) == ("commit", [[1]])


def test_a_tenth_is_found_through_the_noise_of_a_shared_machine():
    found = []
    for seed in range(20):
        answer = SimulatedHistory({3 * seed + 2: 1.1}, noise=0.03, seed=seed).bisect()
        assert named(answer)[1][0] == [3 * seed + 2]
        found.append(answer.outcome)
    assert found.count("commit") >= 19


def test_noise_that_hides_a_step_gets_no_other_commit_named():
    outcomes = set()
    for seed in range(4):
        history = SimulatedHistory({23: 1.05}, noise=0.06, seed=seed, wrong={0: 1.07})
        if answer := history.bisect():
            assert named(answer)[1] in ([], [[23]])
            outcomes.add(answer.outcome)
    assert "commit" in outcomes


@pytest.mark.parametrize("culprit", [23, 64])
@pytest.mark.parametrize("wrong_ratio", [0.8, 1.0, 1.055, 1.1, 1.4])
def test_any_one_wrong_comparison_is_survived(culprit, wrong_ratio):
    for comparison in range(0 if wrong_ratio > 1 else 1, 8):
        answer = SimulatedHistory({culprit: 1.1}, wrong={comparison: wrong_ratio}).bisect()
        assert named(answer) == ("commit", [[culprit]]), comparison


def test_totals_that_disagree_do_not_make_a_slowdown_spread():
    history = SimulatedHistory({23: 1.1}, wrong={0: 1.2, 8: 1.35})
    assert named(history.bisect()) == ("commit", [[23]])
    assert history.comparisons == 10


def test_a_first_alarm_that_does_not_come_again_has_no_answer():
    assert SimulatedHistory({}, wrong={0: 1.1}).bisect() is None


@pytest.mark.parametrize("broken", [[32], [16, 32, 48], range(24, 63), range(1, 22)])
def test_broken_commits_are_passed_in_a_few_builds(broken):
    history = SimulatedHistory({23: 1.1}, broken=broken)
    assert named(history.bisect()) == ("commit", [[23]])
    assert len(history.built) <= 16


@pytest.mark.parametrize(
    ("broken", "hiding"), [([22], [22, 23]), ([23], [23, 24]), (range(20, 27), range(20, 28))]
)
def test_broken_commits_can_hide_the_answer(broken, hiding):
    answer = SimulatedHistory({23: 1.1}, broken=broken).bisect()
    assert named(answer) == ("range", [list(hiding)])
    assert answer.steps[0].commit is None


def test_a_commit_that_runs_among_broken_ones_narrows_the_range():
    answer = SimulatedHistory({23: 1.1}, broken=set(range(20, 30)) - {24}).bisect()
    assert named(answer) == ("range", [[20, 21, 22, 23, 24]])


def test_a_long_broken_stretch_is_not_built_in_full():
    history = SimulatedHistory({500: 1.1}, commits=1000, broken=range(100, 900))
    assert named(history.bisect()) == ("range", [list(range(100, 901))])
    assert len(history.built) < 30


def test_two_steps_are_both_named_with_their_shares():
    answer = SimulatedHistory({10: 1.05, 50: 1.05**3}).bisect()
    assert named(answer) == ("spread", [[50], [10]])
    assert [step.share for step in answer.steps] == pytest.approx([0.75, 0.25])


def test_the_largest_step_comes_first_though_the_other_half_rises_more():
    answer = SimulatedHistory({5: 1.06, 20: 1.06, 40: 1.1}).bisect()
    assert (answer.outcome, answer.steps[0].commit) == ("spread", "40")


def test_creep_names_no_commit_but_where_it_arose():
    history = SimulatedHistory(dict.fromkeys(range(33, 65), 1.005))
    answer = history.bisect()
    assert named(answer) == ("spread", [])
    assert 32 < int(answer.suspects[0]) <= 41 and int(answer.suspects[-1]) >= 56
    assert history.comparisons < 32


@pytest.mark.parametrize("passing", [1.5, 0.6])
@pytest.mark.parametrize("culprit", [10, 50])
def test_a_change_that_was_reverted_is_not_blamed(passing, culprit):
    answer = SimulatedHistory({30: passing, 36: 1 / passing, culprit: 1.1}).bisect()
    assert named(answer) == ("commit", [[culprit]])


def test_a_slowdown_that_was_partly_fixed_is_named_at_its_own_size():
    answer = SimulatedHistory({20: 1.5, 40: 0.8}).bisect()
    assert named(answer) == ("commit", [[20]])
    assert answer.steps[0].result.ratio == pytest.approx(1.5)


def test_a_right_hint_saves_the_search_and_a_wrong_one_does_no_harm():
    history = SimulatedHistory({23: 1.1})
    assert named(history.bisect(hints={"22", "23"})) == ("commit", [[23]])
    assert history.comparisons == 4
    assert named(SimulatedHistory({40: 1.1}).bisect(hints={"22", "23"})) == ("commit", [[40]])


class Breaking(SimulatedHistory):
    def __init__(self, commit, after):
        super().__init__({23: 1.1})
        self._breaks = {after: [commit]}

    def _compare(self, *arguments):
        self.broken.update(self._breaks.get(self.comparisons, []))
        return super()._compare(*arguments)


def test_a_commit_that_stops_running_is_skipped_after_all():
    assert named(Breaking(22, after=7).bisect()) == ("range", [[22, 23]])


def test_if_good_stops_running_the_range_so_far_is_given():
    answer = Breaking(0, after=3).bisect()
    assert named(answer) == ("unconfirmed", [])
    assert answer.suspects == [str(one) for one in range(17, 33)]
