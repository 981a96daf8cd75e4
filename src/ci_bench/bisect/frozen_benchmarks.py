"""The working tree's benchmark code, copied once so that the user can go on editing."""

import contextlib
import filecmp
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.git.command import git
from ci_bench.measure.benchmark_code import BenchmarkCode
from ci_bench.measure.checkout import Overlay


@dataclass(frozen=True)
class FrozenBenchmarks:
    folder: Path
    paths: list[str]

    @classmethod
    def copy_of(cls, project: Project, files: Sequence[str], folder: Path) -> "FrozenBenchmarks":
        root = project.root
        known = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        code = BenchmarkCode(root, project.relative(project.home), files)
        beside = filter(code.holds, known.split("\0"))
        # A link may lead to the code that is to be judged, so each commit keeps its own.
        plain = (one for one in beside if (root / one).is_file() and not (root / one).is_symlink())
        paths = sorted({*files, *plain})
        for path in paths:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / path, folder / path)
        return cls(folder, paths)

    @contextlib.contextmanager
    def laid_over(self, checkout: Path) -> Iterator[None]:
        Overlay(self.folder, checkout, [])  # Takes off what a killed run left on a cached build.
        differing = [
            path
            for path in self.paths
            if not (checkout / path).is_file()
            or not filecmp.cmp(self.folder / path, checkout / path, shallow=False)
        ]
        overlay = Overlay(self.folder, checkout, differing)
        overlay.use("head")
        try:
            yield
        finally:
            overlay.use("own")
