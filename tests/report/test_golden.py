"""Whole outputs. After a change that is meant, run with UPDATE_GOLDEN=1 and read the diff."""

import os
from pathlib import Path

import pytest

from tests.report.rendered import comment, terminal
from tests.report.results import SCENES


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize(("suffix", "render"), [("md", comment), ("txt", terminal)])
def test_output_matches_the_saved_file(scene, suffix, render):
    golden = Path(__file__).parent / "golden" / f"{scene}.{suffix}"
    output = render(*SCENES[scene])
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(output, encoding="utf-8")
    assert output == golden.read_text(encoding="utf-8")
