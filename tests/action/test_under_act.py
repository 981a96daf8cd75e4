"""The example workflow from end to end: the real install, two jobs, shallow merge checkouts."""

import hashlib
import json
import subprocess
import sys
from importlib import metadata

from packaging.requirements import Requirement

from tests.action.shipped import ROOT
from tests.optional_tools import require_tool, skip_unless_ci


def isolating_command():
    command = [require_tool("unshare"), "--net", "--map-root-user"]
    tried = subprocess.run([*command, "true"], capture_output=True, text=True)
    if tried.returncode:
        skip_unless_ci(f"act needs a network namespace: {tried.stderr.strip()}")
    return command


def wheel_folder(cache):
    """What installing ci-bench needs, at this environment's versions. Downloaded once."""
    needs = [Requirement(text) for text in metadata.requires("ci-bench")]
    names = [need.name for need in needs if not need.marker or need.marker.evaluate()]
    pins = [f"{name}=={metadata.version(name)}" for name in (*names, "hatchling")]
    folder = cache.mkdir(f"wheels-{hashlib.sha256(repr([sys.version, pins]).encode()).hexdigest()}")
    if not (folder / "complete").exists():
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder, *pins]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            skip_unless_ci(f"pip could not download the Action's wheels: {done.stderr[-300:]}")
        (folder / "complete").touch()
    return folder


# One test, since under pytest-xdist each process would play the story again for its share.
def test_a_push_records_a_slow_pull_request_is_told_and_its_fix_turns_the_comment_clean(
    tmp_path, pytestconfig
):
    require_tool("ip")
    act, isolated, wheels = (
        require_tool("act"),
        isolating_command(),
        wheel_folder(pytestconfig.cache),
    )
    story = [sys.executable, "-m", "tests.action.act_story", act, tmp_path, wheels]
    subprocess.run([*isolated, *story], cwd=ROOT, check=True)
    seen = json.loads((tmp_path / "seen.json").read_text())
    push, slow, fixed = seen["push"], seen["slow"], seen["fixed"]

    for run in push, slow, fixed:
        # act skips a job whose label it does not know, and still exits 0.
        assert run["log"].count("Run Main Run ci-bench") == 2, run["log"]
        assert f"checked out {run['commit']}, commits: 1" in run["log"]
    assert seen["job_packages"] == ["only_in_the_job"]

    assert push["status"] == 0, push["log"]
    assert push["commit"] in push["data"]
    assert push["comments"] == []

    assert slow["status"] == 1, slow["log"]
    [result], [comment] = slow["results"], slow["comments"]
    [row] = result["rows"]
    assert (row["verdict"], row["method"]) == ("slower", "paired")
    assert result["base_commit"] == row["baseline"]["commit"] == push["commit"]
    assert "1 regression" in headline(comment)
    assert slow["head"][:7] in headline(comment)

    assert fixed["status"] == 0, fixed["log"]
    [updated] = fixed["comments"]
    assert updated["id"] == comment["id"]
    assert "No regressions" in headline(updated)
    assert fixed["head"][:7] in headline(updated)

    assert fixed["data"] == push["data"], "a pull request changed the baselines"


def headline(comment):
    _marker, first, *_ = filter(None, comment["body"].splitlines())
    return first
