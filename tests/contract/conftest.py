"""What release 0.1.0 promises its users. An addition passes; a removal or a change fails.

These tests know only the public API and the command, so that any refactor leaves them alone.
"""

import pytest

from tests.contract.sample_project import make_sample_project
from tests.github.api_server import ApiServer


@pytest.fixture(scope="session")
def sample_project(tmp_path_factory):
    """The project and its commits. Tests share it, so they must leave its files as they are."""
    return make_sample_project(tmp_path_factory.mktemp("sample"))


@pytest.fixture
def api(project):
    """A stand-in for GitHub on loopback, which is the only one that `project` can reach."""
    with ApiServer() as server:
        project.env = {k: v for k, v in project.env.items() if not k.lower().endswith("_proxy")}
        project.env |= {
            "GITHUB_API_URL": server.url,
            "GITHUB_SERVER_URL": server.origin,
            "GITHUB_TOKEN": "actions-token",
        }
        yield server
