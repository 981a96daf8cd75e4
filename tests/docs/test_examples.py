"""Every fenced example is given to the code that would read it."""

import json
import subprocess

import typer
import yaml

from ci_bench.cli.main import app
from ci_bench.config.project import read_settings
from tests.action.shipped import ACTION, REUSABLE, load
from tests.docs.manual import CONTRIBUTING, FOR_USERS, calls, every_example, every_page, examples
from tests.in_process import run_in_process
from tests.optional_tools import require_tool
from tests.report.rendered import comment
from tests.report.results import SCENES

ON = True  # As YAML reads that key.


@every_page
def test_every_example_is_of_a_kind_that_a_test_covers(page):
    covered = {"python", "sh", "toml", "yaml", "jinja", "csv", "json"}
    covered |= {"diff"} if page == CONTRIBUTING else set()
    assert not [one for one in examples(pages=[page]) if one.language not in {*covered, "text"}]


def test_the_benchmarks_run(project):
    # One that two pages show runs once.
    places = {one.text: one.place for one in examples("python", FOR_USERS)}
    files = {f"benchmarks/bench_{number}.py": text for number, text in enumerate(places)}
    for file, text in files.items():
        project.write(file, text)
    outcome = project.run("--backend", "cpu,mlx_cpu")
    assert (outcome.status, outcome.caveats) == (0, ""), outcome.stdout
    timed = {row["file"] for row in outcome.rows if row["seconds"]}
    # Compiling from nothing is slow, so a cold case for compiled backends is only listed.
    cold = {one.case.file for one in outcome.result.measurements if one.case.cold and one.skipped}
    assert not [places[text] for file, text in files.items() if file not in timed | cold]


@every_example("sh")
def test_shell_examples_parse(example):
    subprocess.run(["bash", "-n"], input=example.text, text=True, check=True)
    commands = typer.main.get_command(app).commands
    for name, *arguments in calls(example.text):
        commands[name].make_context(name, arguments)


@every_example("toml")
def test_settings_are_valid(example):
    file = "pyproject.toml" if "[tool." in example.text else "ci-bench.toml"
    assert read_settings({file: example.text.encode()}.get).model_fields_set


def mappings(node):
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for child in node if isinstance(node, list) else []:
        yield from mappings(child)


@every_example("yaml")
def test_workflows_use_real_inputs(example):
    ours = [
        one for one in mappings(yaml.safe_load(example.text)) if "/ci-bench" in one.get("uses", "")
    ]
    assert ours
    for use in ours:
        used = load(REUSABLE)[ON]["workflow_call"] if REUSABLE.name in use["uses"] else load(ACTION)
        assert use.get("with", {}).keys() <= used["inputs"].keys()


def test_workflows_pass_actionlint(tmp_path):
    files = []
    for example in examples("yaml"):
        document = yaml.safe_load(example.text)
        if "jobs" in document:
            files.append(tmp_path / f"{example.place}.yml")
            files[-1].write_text(example.text + ("" if ON in document else "on: push\n"))
    assert files
    done = subprocess.run([require_tool("actionlint"), *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@every_example("jinja")
def test_templates_render(example, tmp_path):
    template = tmp_path / "template.j2"
    template.write_text(example.text, encoding="utf-8")
    for results in SCENES.values():
        assert comment(*results, template=template).strip()


@every_example("csv")
def test_tables_import(example, project):
    outcome = run_in_process(project, "import", project.write("table.csv", example.text))
    assert outcome.status == 0, outcome.stderr
    recorded = list(project.root.glob(".ci-bench/imported/*/*.json"))
    assert len(recorded) == len(example.text.splitlines()) - 1


@every_example("json")
def test_results_import(example, project):
    saved = project.outside / "run.json"
    given = project.write("results.json", example.text)
    outcome = run_in_process(project, "import", given, "--output", saved)
    assert outcome.status == 0, outcome.stderr
    imported = json.loads(saved.read_text())["measurements"]
    assert {one["case"]["benchmark"] for one in imported} == json.loads(example.text).keys()
