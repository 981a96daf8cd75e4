"""The plugin with which `make test-hardware` fails where it has tested nothing."""

import pytest


def pytest_sessionfinish(session):
    if _all_skipped(session.config) and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED


def pytest_terminal_summary(terminalreporter, config):
    if _all_skipped(config):
        message = "Nothing was tested: every test skipped, as this machine has no GPU for them."
        terminalreporter.line(message, red=True)


def _all_skipped(config):
    outcomes = config.pluginmanager.get_plugin("terminalreporter").stats
    return "skipped" in outcomes and not outcomes.keys() & {"passed", "failed", "error"}
