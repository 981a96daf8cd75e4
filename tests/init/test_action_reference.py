"""What follows `uses:`, for each way of installing ci-bench."""

import json
import shutil
from pathlib import Path

import pytest

import ci_bench
from ci_bench.setup.init.workflows import reference_from

COMMIT, TAG = "c" * 40, f"v{ci_bench.__version__}"
FROM_GIT = {"vcs_info": {"commit_id": COMMIT}}
UNKNOWN = f"OWNER/ci-bench@{TAG}"


@pytest.mark.parametrize(
    ("record", "uses"),
    [
        ({}, UNKNOWN),
        ({"url": "https://user:secret@github.com/a/b.git", **FROM_GIT}, f"a/b@{COMMIT}"),
        ({"url": "ssh://git@github.com/a/b", **FROM_GIT}, f"a/b@{COMMIT}"),
        ({"url": "https://example.invalid/a/b.git", **FROM_GIT}, UNKNOWN),
        ({"url": f"https://github.com/a/b/releases/download/{TAG}/x.whl"}, f"a/b@{TAG}"),
        ({"url": f"https://github.com/a/b/archive/{COMMIT}.zip"}, f"a/b@{COMMIT}"),
        ({"url": "file:///absent/x.whl"}, UNKNOWN),
    ],
)
def test_an_address(record, uses):
    assert str(reference_from(json.dumps(record))) == uses


def test_a_clone_gives_its_commit_only_if_that_is_pushed_and_is_what_runs(newcomer):
    def uses(folder=newcomer.root):
        return str(reference_from(json.dumps({"url": folder.as_uri(), "dir_info": {}})))

    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ci_bench.__file__).parent, newcomer.root / "src/ci_bench", ignore=skipped)
    commit = newcomer.commit()
    assert uses() == UNKNOWN
    newcomer.git("remote", "add", "origin", "git@github.com:a/b.git")
    assert uses() == f"a/b@{TAG}"
    newcomer.git("update-ref", "refs/remotes/origin/main", commit)
    assert uses() == f"a/b@{commit}"
    assert uses(newcomer.root / "src") == UNKNOWN
    newcomer.write("src/ci_bench/api.py", "")
    newcomer.git("update-ref", "refs/remotes/origin/main", newcomer.commit())
    assert uses() == f"a/b@{TAG}"


def test_a_reference_that_is_unknown_or_can_move_is_pointed_out(newcomer):
    newcomer.commit()
    assert "can move" in newcomer.init("--uses", "a/b@main")
    shutil.rmtree(newcomer.workflows)
    assert "CANNOT RUN YET" in newcomer.init("--uses", UNKNOWN)
