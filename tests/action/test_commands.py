"""A project that has only commands, in a pull request, on the default branch and in a sweep."""

from pathlib import Path

from ci_bench.model.files import read_result
from tests.action.test_stages import has_baselines
from tests.commands.test_check import command
from tests.github import events

SETTINGS = "paths = []\n" + command('echo "add: $(( $(cat cost) * ${size:-1} )) ms"')
SETTINGS += command("exit 1", name="on a GPU", backend="cuda")


def test_a_slowdown_gets_a_comment(api, upstream, check_out, use_action):
    upstream.commit("main", {"ci-bench.toml": SETTINGS, "cost": "1"})
    head = upstream.commit("change", {"cost": "2"})
    event = upstream.pull_request("change")
    check_out(head)
    step = use_action(event, backends="cpu")
    assert (step.status, step.outputs["regressions"]) == (1, "1"), step.log
    assert "`add`" in api.comments[0].body
    assert "inconclusive" not in api.comments[0].body, "the other command is for another job"
    assert "file=" not in step.log, "a command has no file to annotate"


def test_a_push_is_recorded_and_a_sweep_sets_variables(upstream, check_out, use_action):
    commit = upstream.commit("main", {"ci-bench.toml": SETTINGS, "cost": "1"})
    check_out(commit)
    step = use_action(events.push(commit), backends="cpu")
    assert (step.status, has_baselines(upstream)) == (0, True), step.log
    step = use_action(
        events.dispatch(commit), 101, stage="measure", backends="cpu", params="size=3,5"
    )
    files = Path(step.outputs["results"]).rglob("*.json")
    swept = [one for file in files for one in read_result(file).measurements if one.case.swept]
    assert [one.median() for one in swept] == [0.003, 0.005]
