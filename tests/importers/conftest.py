import pytest

from ci_bench.importers.files import read_history


@pytest.fixture
def read(tmp_path):
    def read(content, unit=None):
        path = tmp_path / "history"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_history(path, unit)

    return read
