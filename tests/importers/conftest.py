import json

import pytest

from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.formats.files import ForeignFile
from ci_bench.git.repository import Repository
from ci_bench.importers.command import ImportOptions, import_run


@pytest.fixture
def read(tmp_path):
    def read(content, unit=None):
        path = tmp_path / "history"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return ForeignFile(path, unit).history()

    return read


@pytest.fixture
def convert(tmp_path, monkeypatch):
    """A document, its text or its bytes, as a run and warnings, outside any repository."""
    monkeypatch.setattr(Repository, "find", lambda folder: None)

    def convert(content, **choices):
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        path = tmp_path / "results/box/file"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        project = Project(tmp_path, tmp_path, Settings())
        return import_run(project, [ForeignFile(path)], ImportOptions(**choices))

    return convert
