"""Where the shipped files are."""

from pathlib import Path

import yaml

from ci_bench.config.settings import GitHubSettings
from ci_bench.setup.init.job_setup import JobSetup
from ci_bench.setup.init.workflows import Workflows

ROOT = Path(__file__).parents[2]
ACTION = ROOT / "action.yml"
EXAMPLES = ROOT / "examples/workflows"
REUSABLE = ROOT / ".github/workflows/fleet.yml"
WORKFLOWS = sorted([*EXAMPLES.glob("*.yml"), *REUSABLE.parent.glob("*.yml")])
RELEASED = Path(__file__).parent / "released"
"""The workflows of release 0.1.0, which users still have. They never change."""
PLACEHOLDER = "OWNER/ci-bench@v0"


def load(path):
    return yaml.safe_load(path.read_text())


def example_workflows():
    """What `init` writes for a torch project with a pyproject.toml, on GitHub's CPUs."""
    fleet = {"hosted": {"labels": "ubuntu-24.04", "backend": "cpu"}}
    script = [
        "export PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu",
        "python3 -m pip install -e .",
    ]
    setup = JobSetup(script, dependency_file="pyproject.toml")
    return Workflows(PLACEHOLDER, "main", GitHubSettings(fleet=fleet), "3.12", setup=setup)
