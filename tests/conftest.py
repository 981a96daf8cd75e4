import pytest

from tests.scratch_project import ScratchProject


@pytest.fixture
def project(tmp_path):
    return ScratchProject(tmp_path)
