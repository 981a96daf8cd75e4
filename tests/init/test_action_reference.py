"""What follows `uses:`, for each way of installing ci-bench."""

import json
import shutil
from pathlib import Path

import pytest

import ci_bench
from ci_bench.setup.init.action_reference import ActionReference, reference_from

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


def test_a_clone_gives_its_commit_if_that_is_what_runs_and_knows_whether_it_is_pushed(newcomer):
    def uses(folder=newcomer.root):
        found = reference_from(json.dumps({"url": folder.as_uri(), "dir_info": {}}))
        return str(found), found.is_published

    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ci_bench.__file__).parent, newcomer.root / "src/ci_bench", ignore=skipped)
    commit = newcomer.commit()
    assert uses()[0] == UNKNOWN
    newcomer.git("remote", "add", "origin", "git@github.com:a/b.git")
    assert uses() == (f"a/b@{commit}", False)
    newcomer.git("update-ref", "refs/remotes/origin/main", commit)
    assert uses() == (f"a/b@{commit}", True)
    assert uses(newcomer.root / "src")[0] == UNKNOWN
    newcomer.write("src/ci_bench/api.py", "")
    newcomer.git("update-ref", "refs/remotes/origin/main", newcomer.commit())
    assert uses() == (f"a/b@{TAG}", False)


def test_a_reference_that_is_unknown_or_can_move_is_pointed_out(newcomer):
    newcomer.commit()
    assert "can move" in newcomer.init("--uses", "a/b@main")
    shutil.rmtree(newcomer.workflows)
    assert "CANNOT RUN YET" in newcomer.init("--uses", UNKNOWN)


def test_the_last_line_says_how_to_fill_the_placeholder_until_that_is_done(newcomer):
    newcomer.commit()
    for _ in range(2):
        last = newcomer.init("--uses", UNKNOWN, "--forks").splitlines()[-1]
        assert last.endswith("run: ci-bench init --uses OWNER/REPO@COMMIT")
    before = newcomer.snapshot()
    assert "CANNOT RUN" not in newcomer.init("--uses", f"a/b@{COMMIT}")
    filled = {
        file: text.replace(UNKNOWN.encode(), f"a/b@{COMMIT}".encode())
        for file, text in before.items()
    }
    assert newcomer.snapshot() == filled != before


def test_the_last_line_says_to_push_a_commit_that_github_lacks(newcomer, monkeypatch):
    newcomer.commit()
    unpushed = ActionReference("a/b", COMMIT, is_published=False)
    monkeypatch.setattr("ci_bench.setup.init.command.own_reference", lambda: unpushed)
    assert f"Push what you installed, as {COMMIT}" in newcomer.try_init().stdout.splitlines()[-1]
