"""Reach: which cases a change can affect, and which of its edited functions no case runs.

After its first pair, each case is run once more on each side, untimed, in workers that record what
it uses. Wherever that leaves a doubt, the case counts as reached.
"""

import functools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ci_bench.measure.case_state import CaseState, sharing_workers
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.definitions import Definitions, FileEdit
from ci_bench.measure.distributions import VERSION_FILES, same_content
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.pool import WorkerGroup, Workers, import_timeout
from ci_bench.measure.worker import Stopped, Worker, ask_all
from ci_bench.model.comparison import UNJUDGED, EditedFunction
from ci_bench.model.record import Caveat, caveats_naming
from ci_bench.worker import protocol
from ci_bench.worker.folders import folder_of_tests
from ci_bench.worker.imports import is_installed, source_within
from ci_bench.worker.reach import Recorded, StartRecording, TakeRecording

_Function = tuple[str, str]
"""A file, from the root, and a dotted name within it."""


@dataclass
class Usage:
    """What one side has used. Paths are from the root of its checkout."""

    functions: Counter[_Function] = field(default_factory=Counter)
    files: Counter[str] = field(default_factory=Counter)
    """The files that it opened, other than to import them."""
    modules: set[str] = field(default_factory=set)
    """The project's Python files that it imported."""
    others: dict[str, str] = field(default_factory=dict)
    """By its name, the absolute file of each module, library or opened file that is not in the
    diff. A build or an environment can still make it differ."""
    started_process: bool = False
    compiled: bool = False

    def __or__(self, other: "Usage") -> "Usage":
        return Usage(
            self.functions | other.functions,
            self.files | other.files,
            self.modules | other.modules,
            self.others | other.others,
            self.started_process or other.started_process,
            self.compiled or other.compiled,
        )


class Diff:
    """The changed files of a check, read as code."""

    def __init__(
        self,
        base: Path,
        head: Path,
        changed: Iterable[str],
        is_benchmark_code: Callable[[str], bool],
        other_dependencies: bool,
    ) -> None:
        self.base, self.head = base, head
        self._other_dependencies = other_dependencies
        # An environment that git does not ignore is no part of the change.
        self.paths = {path for path in changed if not is_installed(path)}
        self.definitions = functools.cache(Definitions.read)
        # Both sides run head's benchmark code, so an edit to that sets no side apart.
        self.judged = {path for path in self.paths if not is_benchmark_code(path)}
        self._edits = {
            path: FileEdit.between(self.definitions(base / path), self.definitions(head / path))
            for path in self.judged
            if path.endswith(".py")
        }
        self._same = functools.cache(_same)
        self._names_other_file = functools.cache(self._find_name_of_other_file)

    def reaches(self, base: Usage, head: Usage) -> bool:
        """Tell whether the change can affect a case that used these things on each side."""
        return (
            self._other_dependencies
            or base.functions.keys() != head.functions.keys()
            or base.modules != head.modules
            or base.others.keys() != head.others.keys()
            or not all(self._same(file, base.others[name]) for name, file in head.others.items())
            or self.touches(base | head)
        )

    def touches(self, usage: Usage) -> bool:
        """Tell whether something that was used has been edited, or may have been."""
        loaded = [self._edits[path] for path in usage.modules & self._edits.keys()]
        edited = {(path, name) for path, edit in self._edits.items() for name in edit.functions}
        return bool(
            not edited.isdisjoint(usage.functions)
            or any(edit.on_import or (usage.compiled and edit.functions) for edit in loaded)
            or not self.judged.isdisjoint(usage.files)
            or any(map(self._names_other_file, usage.modules))
            or (usage.started_process and self.judged)
        )

    def not_run(self, usage: Usage) -> list[EditedFunction]:
        """List head's edited functions that are not among those used. Tests do not count."""
        return [
            EditedFunction(file=path, function=name)
            for path, edit in sorted(self._edits.items())
            # A compiler runs a function without calling it, from its bytecode or its source.
            if not (path in usage.files or (usage.compiled and path in usage.modules))
            and not _is_test(path)
            for name in self.definitions(self.head / path).functions
            if name in edit.functions and (path, name) not in usage.functions
        ]

    def _find_name_of_other_file(self, module: str) -> bool:
        """Tell whether a module names a changed data file, which native code may open unseen."""
        names = [PurePosixPath(path).name for path in self.judged - self._edits.keys()]
        try:
            source = (self.head / module).read_text(errors="replace") if names else ""
        except OSError:
            return False
        return any(f"{name}{quote}" in source for name in names for quote in "'\"")


class Reach:
    """Records the cases of one check, and marks each head measurement as reached or not."""

    def __init__(self, pool: Workers, head: Checkout, base: Checkout, diff: Diff) -> None:
        self._pool, self._head, self._base, self._diff = pool, head, base, diff
        self._used: dict[CaseState, dict[Checkout, Usage]] = {}
        self._sides_are_alike = not (diff.paths or pool.settings.setup)
        self._runs_children = False
        self._heads_files_on_base: set[str] = set()

    def record(self, states: Sequence[CaseState], has_time: Callable[[], bool]) -> None:
        """Record the cases that have newly been measured.

        Only by then is it known that a case runs, and that both sides fit in memory together.
        """
        new = [one for one in states if one.runs and one.head.processes and one not in self._used]
        for together in sharing_workers(new):
            self._used |= {state: {} for state in together}
            sides = [self._head, self._base] if together[0].paired else [self._head]
            for checkouts in [[side] for side in sides] if together[0].one_at_a_time else [sides]:
                if not self._sides_are_alike:
                    self._record_in(WorkerGroup(self._pool, checkouts), together, has_time)
        for state in states:
            if state in new or state.version == "own":
                state.update_head(reached=self._is_reached(state))

    def not_benchmarked(self, states: Sequence[CaseState]) -> list[EditedFunction] | None:
        """List the edited functions that no case ran, or return None if that is unknown."""
        if not self._diff.paths:
            return []
        on_head = [self._used.get(state, {}).get(self._head) for state in states if state.runs]
        # An unrecorded case, or a process that a case started, may run any function.
        if self._runs_children or not on_head or not all(on_head):
            return None
        return self._diff.not_run(functools.reduce(Usage.__or__, filter(None, on_head)))

    def caveats(self) -> list[Caveat]:
        return caveats_naming(
            UNJUDGED,
            "Base read the working tree's {}, so the edit was not judged. "
            "Find it through __file__.",
            sorted(self._heads_files_on_base),
        )

    def _record_in(
        self, group: WorkerGroup, states: Sequence[CaseState], has_time: Callable[[], bool]
    ) -> None:
        with self._pool.progress.phase("recording reach"), group:
            recorder = _GroupRecorder(group, self._diff)
            for state in states:
                if has_time():
                    self._pool.progress.show(f"recording what {state.label} runs")
                    self._used[state] |= recorder.record(state)
        self._runs_children |= recorder.runs_children
        self._heads_files_on_base |= recorder.heads_files_on_base

    def _is_reached(self, state: CaseState) -> bool | None:
        sides = self._used.get(state, {})
        if not state.paired:
            return None
        if state.version == "own" or self._sides_are_alike:
            return state.version == "own"
        if len(sides) < 2:
            return None
        return self._diff.reaches(sides[self._base], sides[self._head])


class _GroupRecorder:
    """Records cases one after another in the same workers.

    Work that is done once in a worker, such as an import or filling a cache, shows only in the
    first case that needs it. So it is carried over to all the later ones.
    """

    def __init__(self, group: WorkerGroup, diff: Diff) -> None:
        self._group, self._diff = group, diff
        self._start = StartRecording(sorted({PurePosixPath(path).name for path in diff.paths}))
        self._path_of = functools.cache(self._find_path)
        self._carried: list[Usage] = []
        self.runs_children = False
        self.heads_files_on_base: set[str] = set()
        """The changed files that base has opened in the working tree, instead of its own."""

    def record(self, state: CaseState) -> dict[Checkout, Usage]:
        """Return what the case uses on each side, or nothing if recording it fails."""
        if state.needs_fresh_process:
            return {}  # It has no call to spare, so its reach stays unknown.
        if state.program:  # What another program runs cannot be recorded.
            return {}
        group = self._group
        if not group.is_running:
            self._carried = [Usage() for _ in group.checkouts]
        try:
            workers = state.workers_from(group, first=self._start)
            self._carry(self._take(workers))
            own = self._run(workers, state)
        except Stopped:
            group.end()
            return {}
        self.runs_children |= any(usage.started_process for usage in own)
        found = dict(zip(group.checkouts, map(Usage.__or__, self._carried, own), strict=True))
        self._carry([Usage(modules=one.modules, others=one.others) for one in own])
        # What a second run no longer does was done once. That matters only if it was edited.
        if group.is_running and any(map(self._diff.touches, own)):
            try:
                self._carry(list(map(_done_once, own, self._run(workers, state))))
            except Stopped:
                group.end()
        return found

    def _carry(self, usages: list[Usage]) -> None:
        self._carried = list(map(Usage.__or__, self._carried, usages))

    def _run(self, workers: list[Worker], state: CaseState) -> list[Usage]:
        case, timeout = state.head.case, import_timeout(self._group.settings)
        ask_all(workers, protocol.Prepare(case.file, case.id, case.framework), timeout)
        ask_all(workers, protocol.FirstCall(), timeout)
        ask_all(workers, protocol.Sample(calls=1), timeout)  # Later calls may take another path.
        changed_settings = any(ask_all(workers, protocol.Finish(), timeout))
        usages = self._take(workers)
        if changed_settings:
            self._group.end()
        return usages

    def _take(self, workers: list[Worker]) -> list[Usage]:
        recorded = ask_all(workers, TakeRecording(), START_TIMEOUT)
        modules = ask_all(workers, protocol.NewModules(), START_TIMEOUT)
        return list(map(self._usage, self._group.checkouts, recorded, modules))

    def _usage(self, checkout: Checkout, recorded: Recorded, modules: protocol.Modules) -> Usage:
        usage = Usage(
            files=Counter(recorded["files"]),
            started_process=recorded["started_process"],
            compiled=recorded["compiled"],
        )
        for file in recorded["outside_files"]:
            source = source_within(file, self._diff.head)
            if source and source.as_posix() in self._diff.judged:
                self.heads_files_on_base.add(source.as_posix())
        for file, line, calls in recorded["functions"]:
            path = self._path_of(checkout.root, file)
            # Only an edited file can have other functions on the two sides, so only it is parsed.
            if path in self._diff.paths:
                name = self._diff.definitions(Path(file)).function_at(line)
            else:
                name = str(line)
            if path and name:
                usage.functions[path, name] += calls
        in_checkout = set(usage.files)
        for name, file in modules.items():
            if file.endswith(".py") and (path := self._path_of(checkout.root, file)):
                usage.modules.add(path)
                in_checkout.add(path)
            elif _may_matter(file):
                usage.others[name] = file
        for path in filter(_may_matter, in_checkout - self._diff.paths):
            usage.others[path] = str(checkout.root / path)
        return usage

    def _find_path(self, root: Path, file: str) -> str | None:
        """Name a file from the root. An installed copy of an edited file gets that file's name."""
        if not is_installed(file) and (source := source_within(file, root)):
            return source.as_posix()
        name = file.rpartition("/")[2]
        namesakes = (path for path in self._diff.paths if path.rpartition("/")[2] == name)
        return next((path for path in namesakes if same_content(file, root / path)), None)


def _done_once(first: Usage, second: Usage) -> Usage:
    return Usage(
        first.functions - second.functions,
        first.files - second.files,
        second.modules,
        second.others,
        first.started_process and not second.started_process,
        first.compiled and not second.compiled,
    )


def _is_test(path: str) -> bool:
    named_so = any(map(PurePosixPath(path).match, ("test_*.py", "*_test.py", "conftest.py")))
    return named_so or folder_of_tests(path, ".") is not None


def _may_matter(file: str) -> bool:
    """Every build writes another version, and bytecode holds its checkout's path."""
    return file.rpartition("/")[2] not in VERSION_FILES and ".pyc" not in file


def _same(file: str, other: str) -> bool:
    """Two files that were looked for in vain, or have been deleted, count as the same."""
    return file == other or same_content(file, other) or not any(map(os.path.exists, (file, other)))
