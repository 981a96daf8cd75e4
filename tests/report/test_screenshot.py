import struct
import subprocess
import sys
from pathlib import Path

from tests.optional_tools import require_tool
from tests.report.rendered import comment
from tests.report.results import SCENES

SCRIPT = Path(__file__).parents[2] / "scripts" / "screenshot_comment.py"


def test_the_picture_has_the_given_width_and_is_cropped_to_the_comment(tmp_path):
    require_tool("chromium")
    source, picture = tmp_path / "comment.md", tmp_path / "comment.png"
    source.write_text(comment(*SCENES["clean"]), encoding="utf-8")
    subprocess.run([sys.executable, SCRIPT, source, picture, "--width", "375"], check=True)
    width, height = struct.unpack(">II", picture.read_bytes()[16:24])
    assert width == 2 * 375
    assert 2 * 150 < height < 2 * 260
