import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from tests.report.rendered import comment
from tests.report.results import SCENES

SCRIPT = Path(__file__).parents[2] / "scripts" / "screenshot_comment.py"


# The script is not part of the product, so CI need not install a browser for it.
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_picture_has_the_given_width_and_is_cropped_to_the_comment(tmp_path):
    source, picture = tmp_path / "comment.md", tmp_path / "comment.png"
    source.write_text(comment(*SCENES["clean"]), encoding="utf-8")
    subprocess.run([sys.executable, SCRIPT, source, picture, "--width", "375"], check=True)
    width, height = struct.unpack(">II", picture.read_bytes()[16:24])
    assert width == 2 * 375
    assert 2 * 150 < height < 2 * 260
