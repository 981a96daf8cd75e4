"""The shipped workflows from end to end, with the real install and shallow checkouts."""

import hashlib
import subprocess
import sys

from tests.action.shipped import ROOT
from tests.optional_tools import require_tool, skip_unless_ci


def isolating_command():
    command = [require_tool("unshare"), "--net", "--map-root-user"]
    tried = subprocess.run([*command, "true"], capture_output=True, text=True)
    if tried.returncode:
        skip_unless_ci(f"act needs a network namespace: {tried.stderr.strip()}")
    return command


def wheel_folder(cache):
    """What installing ci-bench needs, at the versions that the Action pins. Downloaded once."""
    lists = sorted(ROOT.glob("action/packages/*.txt"))
    wanted = [f"--requirement={file}" for file in lists]
    pins = [file.read_text() for file in (ROOT / "action/constraints.txt", *lists)]
    key = hashlib.sha256(repr([sys.version, pins]).encode()).hexdigest()
    folder = cache.mkdir(f"wheels-{key}")
    if not (folder / "complete").exists():
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder, *wanted]
        command += ["--constraint", ROOT / "action/constraints.txt"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            skip_unless_ci(f"pip could not download the Action's wheels: {done.stderr[-300:]}")
        (folder / "complete").touch()
    return folder


# One test, since each scene builds on the last, and all share the cache of installs.
def test_the_story_in_act_story(tmp_path, pytestconfig):
    require_tool("ip")
    act, isolated = require_tool("act"), isolating_command()
    story = ["-m", "tests.action.act_story", act, tmp_path, wheel_folder(pytestconfig.cache)]
    done = subprocess.run(
        [*isolated, sys.executable, *story], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
