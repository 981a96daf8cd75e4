import signal

import pytest

from tests.scratch_project import ScratchProject


def pytest_configure():
    # A shell's background job, which pytest may be, would pass on SIGINT as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    return ScratchProject(tmp_path)
