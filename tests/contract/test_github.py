"""The Action, the reusable workflow, and the comment that the release left on a pull request."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from tests.contract.checks import assert_keeps, output_of, read_json, write_json
from tests.contract.sample_project import SAMPLES
from tests.github import events
from tests.github.api_repository import ACTIONS_BOT, PULL_REQUEST, REPOSITORY
from tests.in_process import run_in_process

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
SHARED_INPUTS = {
    "args": "",
    "store": "branch:ci-bench-data",
    "key": "default",
    "fail-on": "regression, error",
    "working-directory": ".",
}
EMPTY_INPUTS = (
    "backends runner device-id base suite size filter params check-args import results pull-request"
)
INPUTS = {"stage": "both", "token": "${{ github.token }}", **SHARED_INPUTS} | dict.fromkeys(
    EMPTY_INPUTS.split(), ""
)
OUTPUTS = ["verdict", "regressions", "new-errors", "results", "matrix", "reports"]
PAIRED = SAMPLES / "paired.json"
MEASURED = read_json(PAIRED)["head"]["commit"]


def assert_keeps_inputs(declared, released):
    assert {name: declared[name]["default"] for name in released} == released
    assert [name for name, one in declared.items() if one.get("required")] == []


def test_the_action_has_its_inputs_defaults_and_outputs():
    assert_keeps_inputs(ACTION["inputs"], INPUTS)
    steps = json.dumps(ACTION["runs"]["steps"])
    assert [name for name in INPUTS if f"inputs.{name} " not in steps] == []
    for name in OUTPUTS:
        assert f".outputs.{name} " in ACTION["outputs"][name]["value"]


def test_the_reusable_workflow_has_its_inputs_defaults_and_output():
    workflow = yaml.safe_load((ROOT / ".github/workflows/fleet.yml").read_text())
    call = workflow[True]["workflow_call"]  # YAML reads the key `on` as true.
    released = {"install": "", **SHARED_INPUTS}
    assert_keeps_inputs(call["inputs"], released)
    assert {call["inputs"][name]["type"] for name in released} == {"string"}
    assert "verdict" in call["outputs"]


@pytest.fixture
def use_action(project, api):
    """Run the Action's last step on a pull request, with the variables that action.yml gives it."""
    api.head = MEASURED
    event = events.pull_request(merge=MEASURED, head=MEASURED, base="0" * 40)
    step, outputs = ACTION["runs"]["steps"][-1], project.outside / "outputs"

    def use(**given):
        inputs = {name: one["default"] for name, one in ACTION["inputs"].items()}
        inputs |= {name.replace("_", "-"): str(value) for name, value in given.items()}
        inputs["token"] = "actions-token"
        for variable, value in step["env"].items():
            if name := re.fullmatch(r"\$\{\{ inputs\.([\w-]+) }}", value):
                project.env[variable] = inputs[name[1]]
        project.env |= event.environment(project.outside) | {
            "GITHUB_RUN_ID": "100",
            "GITHUB_OUTPUT": str(outputs),
            "RUNNER_TEMP": str(project.temporary),
        }
        outputs.write_text("")
        outcome = run_in_process(project, *shlex.split(step["run"].partition("-m ci_bench")[2]))
        found = re.findall(r"^([\w-]+)<<(\w+)\n(.*)\n\2$", outputs.read_text(), re.MULTILINE)
        return outcome.status, {name: value for name, _, value in found}

    return use


def test_stage_plan_lists_the_default_fleet(use_action):
    status, outputs = use_action(stage="plan")
    assert status == 0
    assert_keeps(
        json.loads(outputs["matrix"]),
        [
            {"name": name, "artifact": f"ci-bench {name}", "runner": name, "backends": backends}
            | {"labels": ["self-hosted", label], "device-id": "", "args": ""}
            | {"check-args": "--runners=2"}
            for name, label, backends in [
                ("cuda-box", "cuda", "cpu,cuda"),
                ("mac", "macOS", "mps,mlx_gpu"),
            ]
        ],
    )


def test_stage_plan_names_shards_and_keys_as_users_workflows_expect(project, use_action):
    project.settings('github.fleet.box = {labels="gpu", backend="cuda", shards=2, device-id=1}')
    _, outputs = use_action(stage="plan", key="nightly")
    assert_keeps(
        json.loads(outputs["matrix"]),
        [
            {"name": f"box {n}/2 for nightly", "artifact": f"ci-bench box {n} of 2 for nightly"}
            | {"args": f"--shard={n}/2", "device-id": "1"}
            for n in (1, 2)
        ],
    )


@pytest.mark.parametrize(
    ("inputs", "status", "context", "state"),
    [
        ({}, 1, "ci-bench", "failure"),
        ({"fail_on": "never", "key": "nightly"}, 0, "ci-bench/nightly", "success"),
        ({"fail_on": "inconclusive"}, 0, "ci-bench", "success"),
    ],
)
def test_stage_publish_sets_outputs_and_a_status(
    project, api, use_action, inputs, status, context, state
):
    folder = project.outside / "results"
    write_json(folder / "box.json", read_json(PAIRED))
    ended, outputs = use_action(stage="publish", results=folder, **inputs)
    assert (ended, api.status(context=context)) == (status, state)
    expected = {"verdict": "regression", "regressions": "2", "new-errors": "1"}
    assert_keeps(outputs, expected | {"results": str(folder)})


def test_stage_dashboard_gives_its_folder(project, use_action):
    store = shutil.copytree(SAMPLES / "store", project.outside / "store")
    status, outputs = use_action(stage="dashboard", store=store)
    assert status == 0
    assert Path(outputs["reports"], "index.html").is_file()


def publish(project, file, *flags):
    output_of(project, "publish", file, "--repo", REPOSITORY, "--pr", PULL_REQUEST, *flags)


def marker_of(body):
    return json.loads(re.match(r"<!-- ci-bench (\{.*?\}) -->", body)[1])


def test_the_releases_comment_is_updated_and_a_label_accepts_what_it_showed(project, api):
    comment = api.add_comment(ACTIONS_BOT, (SAMPLES / "marker.txt").read_text())
    api.add_label("accept-slowdown")
    project.write("comment.j2", "{{ accepted | length }} accepted, {{ counts.regressions }} not")
    publish(project, PAIRED, "--template=comment.j2")
    assert api.comments == [comment]
    assert "2 accepted, 0 not" in comment.body
    released = marker_of((SAMPLES / "marker-accepted.txt").read_text())
    del released["acceptance"]["labelling"]
    assert_keeps(marker_of(comment.body), released)


def test_the_releases_acceptance_covers_a_later_push_unless_that_is_worse(project, api):
    marker = marker_of((SAMPLES / "marker-accepted.txt").read_text())
    del marker["shown"]  # Or the label would accept that anew, even if the acceptance were lost.
    comment = api.add_comment(ACTIONS_BOT, f"<!-- ci-bench {json.dumps(marker)} -->")
    # The stand-in numbers its events in order, so the label gets the id that the marker holds.
    api.add_label("accept-slowdown")
    template = "{% for one in accepted %}accepted {{ one.name }} {% endfor %}"
    later = read_json(PAIRED)
    later["head"]["id"] = "f" * 32
    [grown] = (row for row in later["rows"] if row["case"]["benchmark"] == "grown")

    def accepted():
        file = write_json(project.outside / "later.json", later)
        publish(project, file, "--template", project.write("comment.j2", template))
        return re.findall(r"accepted ([a-z]+)", comment.body)

    assert accepted() == ["grown", "rated"]
    grown["ratio"] *= 10
    assert accepted() == ["rated"]


def test_a_template_sees_missing_runners_and_the_address_of_a_chart(project, api):
    project.settings('github.dashboard-url = "https://acme.example/perf/"')
    template = """
        {{ status }} {{ regressions[0].url }}
        {% for one in absences %}{{ one.runner }} is {{ one.state }}: {{ one.reason }}{% endfor %}
        """
    project.write("comment.j2", template)
    publish(project, SAMPLES / "stored.json", "--expect=box,mac", "--template=comment.j2")
    [comment] = api.comments
    assert re.search(r"^mac is missing: \w", comment.body, re.MULTILINE)
    assert (
        "regression https://acme.example/perf/"
        "#case=benchmarks%2Fbench_cost.py%3A%3Acosted&backend=cpu&runner=box"
    ) in comment.body
