"""Where the shipped files are."""

from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
ACTION = ROOT / "action.yml"
EXAMPLES = ROOT / "examples/workflows"
REUSABLE = ROOT / ".github/workflows/fleet.yml"
WORKFLOWS = sorted([*EXAMPLES.glob("*.yml"), *REUSABLE.parent.glob("*.yml")])
PLACEHOLDER = "OWNER/ci-bench@v0"


def load(path):
    return yaml.safe_load(path.read_text())
