"""The shell of the release workflow, against a real remote. Only `gh` is a stand-in."""

import os
import subprocess

import pytest

from tests.action.shipped import ROOT, load
from tests.github.upstream import Upstream, git

JOBS = load(ROOT / ".github/workflows/release.yml")["jobs"]
STEPS = {step["id"]: step for job in JOBS.values() for step in job["steps"] if "id" in step}
GH = """#!/bin/sh
case $2 in
  view) test -e "$RELEASES/$3" ;;
  create) echo "$@" >> "$RELEASES/$3" ;;
esac
"""


class Releases:
    def __init__(self, folder):
        self.folder, self.upstream, self.runs = folder, Upstream(folder), 0
        (folder / "gh").write_text(GH)
        (folder / "gh").chmod(0o755)

    def tag(self, version, tag=None):
        source = {"src/ci_bench/__init__.py": f"__version__ = {version!r}"}
        commit = self.upstream.commit("main", source)
        git(self.upstream.folder, "tag", "--annotate", "--message=Release", tag or f"v{version}")
        return commit

    def check_out(self, tag):
        self.runs += 1
        clone = self.folder / f"run-{self.runs}"
        git(self.folder, "clone", "-q", self.upstream.url, clone)
        git(clone, "switch", "-q", "--detach", tag)
        (clone / "dist").mkdir()
        (clone / "dist/built.whl").touch()
        return clone

    def play(self, tag, clone=None):
        """Returns the step that failed, if any."""
        clone = clone or self.check_out(tag)
        variables = {
            "PATH": f"{self.folder}:{os.environ['PATH']}",
            "GITHUB_REF_NAME": tag,
            "GITHUB_OUTPUT": clone / "outputs",
            "RELEASES": self.folder,
        }
        for name, step in STEPS.items():
            if "if" in step:
                assert step["if"] == "steps.release.outputs.prerelease == 'false'"
                if (clone / "outputs").read_text() != "prerelease=false\n":
                    continue
            if subprocess.run(["bash", "-ec", step["run"]], cwd=clone, env=variables).returncode:
                return name
        return None

    def release(self, version):
        commit = self.tag(version)
        assert self.play(f"v{version}") is None
        return commit

    def at(self, tag):
        return self.upstream.tip(f"refs/tags/{tag}^{{commit}}")


@pytest.fixture
def releases(tmp_path):
    return Releases(tmp_path)


def test_the_major_tag_follows_the_highest_final_release(releases, tmp_path):
    assert releases.release("1.9.0") == releases.at("v1")
    newest = releases.release("1.10.0")
    assert releases.at("v1") == newest
    for version in "1.9.1", "1.11.0rc1", "2.0.0":
        last = releases.release(version)
        assert releases.at("v1") == newest
    assert releases.at("v2") == last
    assert "--prerelease=true" in (tmp_path / "v1.11.0rc1").read_text()
    assert releases.play("v1.10.0") is None, "it can be run again"
    assert (tmp_path / "v1.10.0").read_text().splitlines() == [
        "release create v1.10.0 dist/built.whl --verify-tag --generate-notes --prerelease=false"
    ]


def test_a_tag_that_is_not_the_version_releases_nothing_and_holds_nothing_up(releases):
    releases.tag("0.1.0", tag="v0.9.0")
    assert releases.play("v0.9.0") == "version"
    assert JOBS["release"]["needs"] == "build"
    assert releases.release("0.2.0") == releases.at("v0")


def test_a_release_that_is_overtaken_leaves_the_major_tag_alone(releases):
    releases.release("1.0.0")
    releases.tag("1.0.1")
    slow = releases.check_out("v1.0.1")
    newest = releases.release("1.1.0")
    assert releases.play("v1.0.1", slow) == "major"
    assert releases.at("v1") == newest
