"""Which files and cases a command covers."""

import fnmatch
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from ci_bench.errors import UsageError
from ci_bench.measure.case_filter import CaseFilter
from ci_bench.measure.case_filter import matches_pattern as matches_pattern
from ci_bench.measure.commands.definitions import ChosenCommand
from ci_bench.model.run import Case
from ci_bench.worker.kinds import KINDS
from ci_bench.worker.kinds.built_in import is_built_in, suite_file
from ci_bench.worker.kinds.command.name import is_command
from ci_bench.worker.parameters import Sweep
from ci_bench.worker.sources import Sources

_SIZES = ("small", "full")


@dataclass(frozen=True)
class Selection:
    paths: Sequence[str]
    """The files and folders, relative to the root. They are ignored if `suite` is given."""
    patterns: Sequence[str] = ()
    tags: Sequence[str] = ()
    shard: tuple[int, int] | None = None
    sweep: Sweep = field(default_factory=dict)
    suite: str | None = None
    size: str | None = None
    """The suite's size. None stands for both sizes, until the backends are known."""
    exclude: Sequence[str] = ()
    """Globs for any file's or folder's name, or after a slash for its path from the root."""
    commands: Sequence[ChosenCommand] = ()
    fitted: CaseFilter | None = None
    """The patterns, once the cases are known and have settled how each is read."""

    @property
    def has_filters(self) -> bool:
        """Tell whether the user typed something that only a list of the cases can confirm."""
        return bool(self.patterns or self.tags or self.sweep)

    def sized(self, *, has_gpu: bool) -> "Selection":
        default = "full" if has_gpu else "small"
        return replace(self, size=self.size or default) if self.suite else self

    def files(self, root: Path) -> list[str]:
        """List the files that may hold benchmarks. `take_inventory` tells which of them do."""
        if self.suite:
            return self._suite_files()
        sources = Sources(root)
        named = {path for path in self.paths if (root / path).is_file()}
        searched = (file for path in self.paths for file in _files_below(root, path))
        found = {file for file in searched if any(kind.finds(sources, file) for kind in KINDS)}
        return sorted(file for file in named | found if not self._excludes(file))

    @property
    def wanted_commands(self) -> list[ChosenCommand]:
        """Leave out those that no filter could match, since listing a command takes a run."""
        return [
            one
            for one in self.commands
            if self._holds(one.command.file) and (not self.tags or one.command.name in self.tags)
        ]

    def matches(self, case: Case) -> bool:
        """Apply the filters. An unreadable file matches, unless the patterns rule it out."""
        return self._is_offered(case) and self._filter.matches(case)

    def fitted_to(self, cases: Iterable[Case]) -> "Selection":
        return replace(self, fitted=self._filter.fitted_to(list(filter(self._is_offered, cases))))

    def advice(self, cases: Iterable[Case]) -> str:
        """Say what the patterns may have meant, if it is they that leave no case."""
        return self._filter.advice(list(filter(self._is_offered, cases))) if self.patterns else ""

    def in_shard(self, ids: Iterable[str]) -> set[str]:
        """Deal the ids out in turn, so that each shard gets its part of a heavy benchmark."""
        number, count = self.shard or (1, 1)
        return set(sorted(set(ids))[number - 1 :: count])

    def reports_removal_of(self, case: Case) -> bool:
        """Tell whether this is the one shard that reports a case which head no longer has."""
        number, count = self.shard or (1, 1)
        return self.matches(case) and zlib.crc32(case.id.encode()) % count == number - 1

    def describe(self) -> str:
        filters = [f"-k {one!r}" for one in self.patterns] + [f"--tag {one}" for one in self.tags]
        filters += [f"--exclude {one!r}" for one in self.exclude]
        places = [*self.paths, *(f"the command {one.command.name}" for one in self.commands)]
        place = f"the {self.suite} suite" if self.suite else ", ".join(places)
        return f"in {place}" + (f" with {' '.join(filters)}" if filters else "")

    @property
    def _filter(self) -> CaseFilter:
        return self.fitted or CaseFilter(self.patterns)

    def _is_offered(self, case: Case) -> bool:
        """Apply all but the patterns."""
        has_tag = case.is_whole_file or not self.tags or not set(self.tags).isdisjoint(case.tags)
        return has_tag and self._holds(case.file)

    def _holds(self, file: str) -> bool:
        if self.suite:
            return file in self._suite_files()
        if self._excludes(file):
            return False
        if is_command(file):
            return any(one.command.file == file for one in self.commands)
        # A suite's file lies in no folder of the project, not even in ".".
        return file in self.paths or (
            not is_built_in(file) and any(map(PurePosixPath(file).is_relative_to, self.paths))
        )

    def _excludes(self, file: str) -> bool:
        path = PurePosixPath(file)
        return any(
            fnmatch.fnmatchcase(f"/{part}" if "/" in glob else part.name, spelling)
            for glob in self.exclude
            for spelling in (glob, glob.replace("/**/", "/"))
            for part in (path, *path.parents[:-1])
        )

    def _suite_files(self) -> list[str]:
        return [suite_file(str(self.suite), one) for one in _SIZES if self.size in (None, one)]


def parse_shard(text: str) -> tuple[int, int]:
    written = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
    if not written or not 1 <= int(written[1]) <= int(written[2]):
        raise UsageError(f"--shard cannot be {text!r}: write I/N with I from 1 to N, such as 2/4")
    return int(written[1]), int(written[2])


def _files_below(root: Path, path: str) -> Iterator[str]:
    """List a folder's files from the root, without hidden folders and virtual environments."""
    for folder, subfolders, names in os.walk(root / path):
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".") and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        relative = PurePosixPath(Path(folder).relative_to(root))
        yield from (str(relative / name) for name in names)
