"""Where the shipped files are."""

from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
ACTION = ROOT / "action.yml"
EXAMPLE = ROOT / "examples/workflows/benchmarks.yml"
WORKFLOWS = sorted([*EXAMPLE.parent.glob("*.yml"), *ROOT.glob(".github/workflows/*.yml")])
PLACEHOLDER = "OWNER/ci-bench@v0"


def load(path):
    return yaml.safe_load(path.read_text())
