"""The one workflow that `init` writes: its size, its permissions, and what the flags add."""

import subprocess

import pytest

from tests.action.shipped import load
from tests.init.newcomer import PACKAGE, PYTEST_BENCHMARK
from tests.optional_tools import require_tool

ON = True  # As YAML reads that key.
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
BOTH = {"lib.py": "import torch\nimport mlx", "tests/test_speed.py": PYTEST_BENCHMARK}
WITH_TORCH = PACKAGE + 'dependencies = ["torch"]\n'
PROJECTS = {
    "pip": {"pyproject.toml": WITH_TORCH + '[dependency-groups]\ndev = ["pytest"]'},
    "uv": {"pyproject.toml": WITH_TORCH, "uv.lock": ""},
    "poetry": {"pyproject.toml": WITH_TORCH, "poetry.lock": ""},
    "conda": {"environment.yml": "dependencies:\n- pytorch"},
}
CONTAINERS = """
[github]
only-label = "it's: #1"
drafts = false
tracking-issue = true
[github.fleet]
box = { labels = "gpu", backend = "cuda", shards = 2, container = "cuda:13", container-options = "--gpus all" }
hosted = { labels = "ubuntu-24.04", backend = "cpu" }
"""  # noqa: E501


def lint(*files):
    subprocess.run([require_tool("actionlint"), *files], check=True)
    subprocess.run([require_tool("zizmor"), "--offline", "--strict-collection", *files], check=True)


@pytest.mark.parametrize("tool", PROJECTS)
def test_it_is_one_short_file_of_two_jobs_and_only_hosted_cpus_get_cpu_torch(newcomer, tool):
    newcomer.has(BOTH | PROJECTS[tool])
    newcomer.environment(".venv")
    for fleet, most_lines in ("hosted", 70), ("cuda,mac", 90):
        newcomer.init("--fleet", fleet)
        [file] = newcomer.workflows.iterdir()
        workflow, text = load(file), file.read_text()
        assert len(text.splitlines()) <= most_lines, text
        assert list(workflow[ON]) == ["pull_request", "merge_group", "push", "workflow_dispatch"]
        measure, publish = workflow["jobs"].values()
        assert (workflow["permissions"], measure.get("permissions")) == ({"contents": "read"}, None)
        assert list(publish["permissions"]) == ["actions", "contents", "pull-requests", "statuses"]
        assert (CPU_INDEX in text) == (fleet == "hosted")
        assert ("cache: pip" in text) == (fleet == "hosted" and tool != "conda")
        assert ("environment-file: environment.yml" in text) == (tool == "conda")
        assert ("CONDA_PREFIX=" in text) == (tool == "conda")
        file.rename(newcomer.outside / f"{most_lines}.yml")
        (newcomer.root / "ci-bench.toml").unlink()
    lint(*newcomer.outside.glob("*.yml"))


def test_it_says_what_it_will_do_and_each_flag_adds_only_its_own_part(newcomer):
    newcomer.commit()
    printed = newcomer.init()
    assert "push the results to the branch ci-bench-data" in printed and "billed" not in printed
    (file := newcomer.workflows / "benchmarks.yml").unlink()
    printed = newcomer.init("--watch", "--nightly")
    assert "Wait up to 10 minutes a run" in printed and "every night" in printed
    workflow = load(file)
    assert "schedule" in workflow[ON] and workflow["jobs"]["watch"]["timeout-minutes"] == 20
    names = {"benchmarks.yml"}
    for flag, name in (
        ("forks", "benchmarks-forks"),
        ("bisect", "bisect"),
        ("dashboard", "dashboard"),
    ):
        newcomer.init(f"--{flag}")
        names.add(f"{name}.yml")
        assert {path.name for path in newcomer.workflows.iterdir()} == names
    assert "To apply --watch, delete it" in newcomer.init("--watch")


def test_the_settings_give_it_containers_shards_labels_and_permissions(newcomer):
    newcomer.has({"lib.py": "import torch", "ci-bench.toml": CONTAINERS})
    newcomer.init("--watch", "--bisect")
    lint(*newcomer.workflows.iterdir())
    workflow = load(newcomer.workflows / "benchmarks.yml")
    measure, _, publish = workflow["jobs"].values()
    container = {"image": "cuda:13", "options": "--gpus all"}
    assert measure["strategy"]["matrix"]["include"] == [
        {"name": "box 1/2", "runner": "box", "labels": ["gpu"], "container": container},
        {"name": "box 2/2", "runner": "box", "labels": ["gpu"], "container": container},
        {"name": "hosted", "runner": "hosted", "labels": ["ubuntu-24.04"]},
    ]
    assert "matrix.container" in measure["container"] and "'it''s: #1'" in measure["if"]
    assert "!job.container.id" in measure["steps"][1]["if"], "an image keeps its own Python"
    assert "ready_for_review" in workflow[ON]["pull_request"]["types"]
    assert workflow["permissions"]["pull-requests"] == "read"
    assert publish["permissions"]["issues"] == "write"
