from ci_bench.errors import ExitStatus
from ci_bench.judge.outcome import Doubt, Outcome
from tests.report.results import bare, failed, row


def test_a_graver_problem_does_not_hide_another_runners():
    slower, unclear = Outcome.of_rows([row("a", "slower", 2)]), Outcome.of_rows([])
    outcome = Outcome.combined([unclear, slower])
    assert outcome.problems == ("regression", "inconclusive")
    assert outcome.doubts == (Doubt.NOTHING_RAN,)
    assert outcome.status is ExitStatus.REGRESSION
    assert outcome.status_failing_on({"inconclusive"}) is ExitStatus.INCONCLUSIVE
    assert outcome.status_failing_on(()) is ExitStatus.FINE


def test_rows_with_a_graver_problem_are_not_also_inconclusive():
    assert Outcome.of_rows([failed("a"), bare("b", "unclear")]).problems == ("error",)


def test_an_interruption_is_inconclusive_however_much_was_measured():
    lost = bare("c", "unclear").model_copy(update={"interrupted": True})
    assert Outcome.of_rows([row("a"), row("b"), lost]).doubts == (Doubt.INTERRUPTED,)


def test_incomplete_results_always_fail_and_only_pending_runners_are_waited_for():
    pending, missing = Outcome.of_gap("pending"), Outcome.of_gap("missing")
    assert pending.status_failing_on(()) is ExitStatus.INFRASTRUCTURE
    assert pending.only_waiting
    assert not Outcome.combined([pending, missing]).only_waiting
