"""Static checks, among them what act would let pass."""

import re
import subprocess

import pytest

from ci_bench.flows.action.inputs import variable_for
from tests.action.shipped import ACTION, EXAMPLE, PLACEHOLDER, ROOT, WORKFLOWS, load
from tests.optional_tools import require_tool

DOCS = ROOT / "docs/action.md"
SCRIPTS = sorted(ROOT.glob("action/*.sh"))


def passes(tool, *arguments):
    done = subprocess.run([require_tool(tool), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def documented(heading):
    section = DOCS.read_text().partition(f"\n## {heading}\n")[2].partition("\n#")[0]
    return dict(re.findall(r"^\| `([\w-]+)` \| (.*?) \|", section, re.MULTILINE))


def test_actionlint():
    passes("actionlint", "-ignore", 'label "cuda" is unknown', *WORKFLOWS)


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


def test_the_docs_show_the_example_as_it_is():
    assert f"```yaml\n{EXAMPLE.read_text()}```" in DOCS.read_text()


def test_every_input_reaches_the_step_through_its_environment():
    action = load(ACTION)
    install, step = action["runs"]["steps"]
    for name in action["inputs"].keys() - {"working-directory"}:
        variable = "GITHUB_TOKEN" if name == "token" else variable_for(name)
        assert step["env"][variable] == f"${{{{ inputs.{name} }}}}"
    for name, output in action["outputs"].items():
        assert output["value"] == f"${{{{ steps.{step['id']}.outputs.{name} }}}}"
    assert "${{" not in install["run"] + step["run"]
    assert "env" not in install, "pip runs other people's code, and must not see the token"


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda path: str(path.relative_to(ROOT)))
def test_workflows_use_real_inputs_name_their_backends_and_keep_no_credentials(workflow):
    for job in load(workflow)["jobs"].values():
        for step in job["steps"]:
            uses, given = step.get("uses", ""), step.get("with", {})
            if uses in (PLACEHOLDER, "./"):
                assert given.keys() <= load(ACTION)["inputs"].keys()
                assert given.get("stage") == "publish" or given["backends"]
            if uses.startswith("actions/checkout@"):
                assert given["persist-credentials"] is False


def test_in_the_example_only_the_job_without_the_pull_requests_code_can_write():
    jobs = load(EXAMPLE)["jobs"]
    assert jobs["measure"]["permissions"] == {"contents": "read"}
    assert jobs["publish"]["permissions"] == {"contents": "write", "pull-requests": "write"}
    assert "pull_request.base.sha" in jobs["publish"]["steps"][0]["with"]["ref"]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_scripts_avoid_what_bash_3_2_lacks(script):
    newer = r"mapfile|readarray|(declare|local) -[Agn]|\$\{\w+(,|\^|@)|&>>|\|&|;&|\[\[ -v|globstar"
    assert not re.search(newer, script.read_text())
