import pytest


@pytest.fixture(autouse=True)
def locks(tmp_path, monkeypatch):
    """The folder that the scratch project uses too."""
    monkeypatch.setenv("CI_BENCH_LOCK_DIR", str(tmp_path / "locks"))
    return tmp_path / "locks"
