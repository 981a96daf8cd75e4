"""Static checks, among them what act would let pass."""

import re
import subprocess

import pytest

from ci_bench.config.project import Project
from ci_bench.config.settings import GitHubSettings, Machine
from ci_bench.github.action.inputs_outputs import SWEEP_INPUTS, variable_for
from ci_bench.github.action.plan import matrix
from tests.action.shipped import ACTION, EXAMPLES, PLACEHOLDER, REUSABLE, ROOT, WORKFLOWS, load
from tests.optional_tools import require_tool

DOCS = ROOT / "docs/action.md"
SCRIPTS = sorted(ROOT.glob("action/*.sh"))
OURS = (PLACEHOLDER, "$/.", "./")
ON = True  # As YAML reads that key.

every_workflow = pytest.mark.parametrize(
    "workflow", WORKFLOWS, ids=lambda path: str(path.relative_to(ROOT))
)


def passes(tool, *arguments):
    done = subprocess.run([require_tool(tool), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def documented(heading):
    section = DOCS.read_text().partition(f"\n## {heading}\n")[2].partition("\n#")[0]
    return dict(re.findall(r"^\| `([\w-]+)` \| (.*?) \|", section, re.MULTILINE))


def test_actionlint():
    # It does not know yet that `$/` names the workflow's own repository.
    passes("actionlint", "-ignore", r'"\$/[\w./]*" (in invalid format|at "uses")', *WORKFLOWS)


def test_shellcheck():
    passes("shellcheck", *SCRIPTS)


def test_schemas():
    passes("check-jsonschema", "--builtin-schema", "vendor.github-actions", ACTION)
    passes("check-jsonschema", "--builtin-schema", "vendor.github-workflows", *WORKFLOWS)


def test_zizmor(tmp_path):
    copies = [tmp_path / f"{index}-{path.name}" for index, path in enumerate(WORKFLOWS)]
    for path, copy in zip(WORKFLOWS, copies, strict=True):
        # As the example tells its reader to.
        copy.write_text(path.read_text().replace(PLACEHOLDER, f"example/ci-bench@{'a' * 40}"))
    passes("zizmor", "--offline", "--strict-collection", ACTION, *copies)


def test_the_docs_list_every_input_with_its_default_and_every_output():
    action = load(ACTION)
    defaults = {name: declared["default"] for name, declared in action["inputs"].items()}
    assert documented("Inputs") == {
        name: f"`{default}`" if default else "none" for name, default in defaults.items()
    }
    assert documented("Outputs").keys() == action["outputs"].keys()


def test_the_docs_list_every_workflow_and_the_inputs_of_those_that_have_some():
    linked = re.findall(r"\]\(\.\./([\w./-]+\.yml)\)", DOCS.read_text())
    assert {ROOT / path for path in linked} >= {*EXAMPLES.glob("*.yml"), REUSABLE}
    inputs = load(REUSABLE)[ON]["workflow_call"]["inputs"]
    assert documented("The reusable workflow").keys() == inputs.keys()
    assert documented("Sweeps").keys() == {*SWEEP_INPUTS, "pull-request"}


def test_the_docs_start_with_the_file_that_init_writes():
    first_block = DOCS.read_text().partition("```yaml\n")[2].partition("```")[0]
    assert first_block == (EXAMPLES / "benchmarks.yml").read_text()


def test_the_docs_list_every_setting_of_the_github_table():
    aliases = {
        one.alias for table in (GitHubSettings, Machine) for one in table.model_fields.values()
    }
    assert documented("The fleet").keys() == aliases


def test_the_reusable_workflow_has_the_actions_defaults():
    inputs = load(ACTION)["inputs"]
    for name, declared in load(REUSABLE)[ON]["workflow_call"]["inputs"].items():
        assert name in ("install", "watch") or declared["default"] == inputs[name]["default"]


def test_the_workflows_that_follow_another_name_it():
    for follower in "benchmarks-forks", "dashboard":
        trigger = load(EXAMPLES / f"{follower}.yml")[ON]["workflow_run"]
        assert trigger["workflows"] == [load(EXAMPLES / "benchmarks.yml")["name"]]
        assert trigger["types"] == ["completed"]


def test_every_input_reaches_the_step_through_its_environment():
    action = load(ACTION)
    install, step = action["runs"]["steps"]
    for name in action["inputs"]:
        variable = "GITHUB_TOKEN" if name == "token" else variable_for(name)
        assert step["env"][variable] == f"${{{{ inputs.{name} }}}}"
    for name, output in action["outputs"].items():
        assert output["value"] == f"${{{{ steps.{step['id']}.outputs.{name} }}}}"
    assert "${{" not in install["run"] + step["run"]
    assert list(install["env"]) == [variable_for("stage")], "pip must not see the token"


def own_steps(job):
    return [one for one in job.get("steps", []) if one.get("uses") in OURS]


@every_workflow
def test_workflows_use_real_inputs_and_outputs_and_name_their_backends(workflow):
    action, text = load(ACTION), workflow.read_text()
    for job in load(workflow)["jobs"].values():
        for step in own_steps(job):
            assert step["with"].keys() <= action["inputs"].keys()
            if step["with"]["stage"] in ("measure", "bisect"):
                assert step["with"].keys() & {"backends", "machine"}
            used = re.findall(rf"steps\.{step.get('id')}\.outputs\.([\w-]+)", text)
            assert set(used) <= action["outputs"].keys()
    entry = matrix("default", GitHubSettings().fleet)[0]
    assert set(re.findall(r"(?:[ {]matrix|\[0\])\.([\w-]+)", text)) <= entry.keys()


@every_workflow
def test_other_actions_are_pinned_and_leave_no_credentials(workflow):
    assert "pull_request_target" not in load(workflow)[ON]
    for job in load(workflow)["jobs"].values():
        for step in job.get("steps", []):
            uses = step.get("uses", PLACEHOLDER)
            assert uses in OURS or re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", uses)
            if uses.startswith("actions/checkout@"):
                assert step["with"]["persist-credentials"] is False


@every_workflow
def test_a_job_either_runs_the_projects_code_or_can_write(workflow):
    document = load(workflow)
    for job in document["jobs"].values():
        for step in own_steps(job):
            if step["with"]["stage"] in ("plan", "measure", "bisect", "dashboard"):
                assert set(job.get("permissions", document.get("permissions")).values()) == {"read"}
                continue
            assert job["runs-on"] == "ubuntu-24.04"
            assert not any("run" in one for one in job["steps"])
            on_base = job["steps"][0]["with"].get("ref") == "${{ github.base_ref }}"
            assert on_base == bool({"pull_request", "workflow_call"} & document[ON].keys())


@every_workflow
def test_only_a_job_that_records_baselines_can_write_the_store(workflow):
    document = load(workflow)
    for job in filter(own_steps, document["jobs"].values()):
        stages = [step["with"]["stage"] for step in own_steps(job)]
        records = stages == ["publish"] and "push" in document[ON]
        assert (job.get("permissions", {}).get("contents") == "write") == records


@every_workflow
def test_images_are_pinned_and_the_actions_artifacts_expire(workflow):
    assert "-latest" not in workflow.read_text()
    for job in filter(own_steps, load(workflow)["jobs"].values()):
        uploads = [one for one in job["steps"] if "/upload-artifact@" in one.get("uses", "")]
        assert all(one["with"]["retention-days"] == 14 for one in uploads)


def test_this_repository_has_the_workflow_that_init_writes_and_a_sweep_on_both_gpus():
    own, example = (load(folder / "benchmarks.yml") for folder in (REUSABLE.parent, EXAMPLES))
    sweep = load(REUSABLE.parent / "sweep.yml")
    assert list(own[ON]) == list(example[ON])
    assert list(own["jobs"]) == list(sweep["jobs"]) == list(example["jobs"])
    for name, job in example["jobs"].items():
        for field in "if", "permissions", "concurrency":
            assert own["jobs"][name].get(field) == job.get(field)
    for workflow, folder in (own, ROOT / "examples/project"), (sweep, ROOT):
        fleet = Project.find(folder).settings.github.fleet
        entries = [{"name": name, "labels": machine.labels} for name, machine in fleet.items()]
        assert workflow["jobs"]["measure"]["strategy"]["matrix"]["include"] == entries
    assert fleet == GitHubSettings().fleet


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_scripts_avoid_what_bash_3_2_lacks(script):
    newer = r"mapfile|readarray|(declare|local) -[Agn]|\$\{\w+(,|\^|@)|&>>|\|&|;&|\[\[ -v|globstar"
    assert not re.search(newer, script.read_text())
