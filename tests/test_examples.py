"""The demo runs for real. Only what does not depend on the clock is asserted."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.run_example import EXAMPLES, ROOT, build_repository, report


@pytest.mark.parametrize(
    "expectations",
    sorted(EXAMPLES.glob("*/branches/expected.json")),
    ids=lambda path: path.parts[-3],
)
def test_every_branch_of_an_example_applies_and_has_an_expectation(expectations: Path, tmp_path):
    build_repository(expectations.parents[1], tmp_path / "repository")

    listing = ["git", "branch", "--no-merged=main", "--format=%(refname:short)"]
    branches = subprocess.check_output(listing, cwd=tmp_path / "repository", text=True).split()
    assert branches == sorted(json.loads(expectations.read_text())["branches"])


def test_the_demo_finds_the_broken_backend_and_saves_its_comment(tmp_path):
    command = [sys.executable, ROOT / "scripts/run_example.py", "project", "--into", tmp_path]
    demo = subprocess.run([*command, "--budget", "8"], capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr

    rows = json.loads(report(tmp_path / "project/spell-out-layers.json", "json"))["rows"]
    [broken] = [row for row in rows if row["verdict"] == "error"]
    assert (broken["benchmark"], broken["backend"]) == ("rms_norm", "mlx_cpu")
    assert (broken["error"]["kind"], broken["error"]["known"]) == ("exception", False)
    judged = [row for row in rows if row["verdict"] in ("slower", "faster", "same", "unclear")]
    compared = {(row["benchmark"], row["backend"]) for row in judged}
    assert compared == {
        ("attention", "cpu"),
        ("feed_forward", "cpu"),
        ("feed_forward", "mlx_cpu"),
        ("rms_norm", "cpu"),
    }
    assert "TypeError" in demo.stdout
    assert "TypeError" in (tmp_path / "project/spell-out-layers.md").read_text(encoding="utf-8")
