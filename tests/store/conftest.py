import os

import pytest

from ci_bench.git.command import git
from ci_bench.store.store import open_store
from tests.store.runs import new_repository


@pytest.fixture(autouse=True)
def global_git_config(tmp_path, monkeypatch):
    """Empty, so that git has no identity."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "GITHUB_"))]:
        monkeypatch.delenv(name)
    path = tmp_path / "gitconfig"
    path.write_text("[user]\nuseConfigOnly = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return path


@pytest.fixture
def repository(tmp_path):
    return new_repository(tmp_path / "clone")


@pytest.fixture
def origin(tmp_path, repository):
    git(tmp_path, "clone", "--bare", str(repository), "origin.git")
    git(repository, "remote", "add", "origin", "../origin.git")
    return tmp_path / "origin.git"


@pytest.fixture
def store(tmp_path):
    with open_store("store", tmp_path) as opened:
        yield opened
