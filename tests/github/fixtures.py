"""Fixtures for every test that could reach an API. Each conftest.py imports them."""

import os

import pytest

from tests.github.api_server import ApiServer


@pytest.fixture(autouse=True)
def api(monkeypatch, tmp_path_factory):
    """Used by every test, so that none can reach GitHub or write to the real job's files."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "RUNNER_", "CI_BENCH_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CI_BENCH_LOCK_DIR", str(tmp_path_factory.mktemp("locks")))
    with ApiServer() as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_SERVER_URL", server.origin)
        monkeypatch.setenv("GITHUB_TOKEN", "actions-token")
        yield server


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that retries asked to wait for. None is really waited."""
    asked = []
    monkeypatch.setattr("ci_bench.github.api.sleep", asked.append)
    return asked


@pytest.fixture
def start_job(monkeypatch, tmp_path):
    """Enters the environment of an Actions job, and returns the file of its summary."""

    def start(event, run_id=100, attempt=1):
        summary = tmp_path / "summary.md"
        summary.write_text("")
        own = {"GITHUB_RUN_ID": str(run_id), "GITHUB_STEP_SUMMARY": str(summary)}
        own["GITHUB_RUN_ATTEMPT"] = str(attempt)
        for name, value in (event.environment(tmp_path) | own).items():
            monkeypatch.setenv(name, value)
        return summary

    return start
