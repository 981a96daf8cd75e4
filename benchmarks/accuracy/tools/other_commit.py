"""Another commit of ci-bench, to be scored beside the working tree."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).parents[3]


@dataclass(frozen=True)
class OtherCommit:
    id: str
    """Abbreviated. A journal names this and not the ref, since a branch may move between runs."""
    repository: Path = REPOSITORY

    @classmethod
    def resolve(cls, ref: str, repository: Path = REPOSITORY) -> "OtherCommit":
        command = [
            "git",
            "rev-parse",
            "--short",
            "--verify",
            "--end-of-options",
            f"{ref}^{{commit}}",
        ]
        found = subprocess.run(command, cwd=repository, capture_output=True, text=True)
        if found.returncode:
            raise ValueError(f"{ref!r} is not a commit of this repository")
        return cls(found.stdout.strip(), repository)

    def export(self, workspace: Path) -> Path:
        """Write the commit's files into `workspace` unless they are there, and return their src."""
        folder = workspace / f"ci-bench-{self.id}"
        if not folder.exists():
            folder.mkdir()
            # The whole tree, since the package finds its templates beside src.
            archive = subprocess.check_output(["git", "archive", self.id], cwd=self.repository)
            subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        return folder / "src"
