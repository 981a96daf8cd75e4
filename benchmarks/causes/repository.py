"""The small project as a git repository, with some changes in its working tree."""

import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from benchmarks.causes.changes import Change

_PROJECT = Path(__file__).with_name("project")


def changed_repository(folder: Path, changes: Iterable[Change]) -> Path:
    root = folder / "project"
    shutil.copytree(_PROJECT, root, ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-c", "user.name=ci-bench", "-c", "user.email=ci-bench@example.invalid"]
    for words in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Base"]):
        subprocess.run([*git, *words], cwd=root, check=True)
    for change in changes:
        source = (root / change.file).read_text()
        assert source.count(change.old) == 1, change.name
        (root / change.file).write_text(source.replace(change.old, change.new))
    return root
