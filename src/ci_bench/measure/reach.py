"""Reach: which cases a change can affect, and which of its edited functions no case runs.

Each case is run once more on each side, untimed, in workers that record what it uses. Wherever
that leaves a doubt, the case counts as reached.
"""

import functools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ci_bench.measure.case_state import CaseState, sharing_workers
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.definitions import Definitions, FileEdit
from ci_bench.measure.distributions import same_content
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.pool import WorkerGroup, Workers, import_timeout
from ci_bench.measure.worker import Stopped, Worker, ask_all
from ci_bench.model.comparison import UNJUDGED, EditedFunction, Row
from ci_bench.model.record import Caveat, caveats_naming
from ci_bench.model.run import SeriesKey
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
    packages: set[str] = field(default_factory=set)
    """The top-level names of everything else that it imported."""
    libraries: dict[str, str] = field(default_factory=dict)
    """The absolute file of each compiled module and native library, by its name."""
    started_process: bool = False
    compiled: bool = False

    def __or__(self, other: "Usage") -> "Usage":
        return Usage(
            self.functions | other.functions,
            self.files | other.files,
            self.modules | other.modules,
            self.packages | other.packages,
            self.libraries | other.libraries,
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
        self._names_other_file = functools.cache(self._find_name_of_other_file)

    def reaches(self, base: Usage, head: Usage) -> bool:
        """Tell whether the change can affect a case that used these things on each side."""
        return (
            self._other_dependencies
            or base.functions.keys() != head.functions.keys()
            or (base.modules, base.packages) != (head.modules, head.packages)
            or base.libraries.keys() != head.libraries.keys()
            or not all(_same(file, base.libraries[name]) for name, file in head.libraries.items())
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


@dataclass(frozen=True)
class Reach:
    reached: dict[SeriesKey, bool]
    """The cases for which it is known."""
    not_benchmarked: list[EditedFunction] | None
    caveats: Sequence[Caveat] = ()

    def of(self, row: Row) -> bool | None:
        return self.reached.get(row.key) if row.method == "paired" else None


def find_reach(
    pool: Workers,
    head: Checkout,
    base: Checkout,
    states: Sequence[CaseState],
    diff: Diff,
    seconds: float,
) -> Reach:
    """Record the cases that were measured, for at most about `seconds`."""
    measured = [state for state in states if state.runs and state.head.processes]
    if not diff.paths:
        return Reach({state.head.key: False for state in measured if state.paired}, [])
    deadline = time.monotonic() + seconds
    used: dict[CaseState, dict[Checkout, Usage]] = {state: {} for state in measured}
    runs_children, shared_files = False, set[str]()
    for together in sharing_workers(measured):
        sides = [head, base] if together[0].paired else [head]
        for checkouts in [[side] for side in sides] if together[0].one_at_a_time else [sides]:
            with WorkerGroup(pool, checkouts) as group:
                recorder = _GroupRecorder(group, diff)
                for state in together:
                    if time.monotonic() < deadline:
                        pool.progress.show(f"recording what {state.label} runs")
                        used[state] |= recorder.record(state)
                runs_children |= recorder.runs_children
                shared_files |= recorder.heads_files_on_base

    reached = {
        state.head.key: state.version == "own" or diff.reaches(sides[base], sides[head])
        for state, sides in used.items()
        if len(sides) == 2
    }
    caveats = caveats_naming(
        UNJUDGED,
        "Base read the working tree's {}, so the edit was not judged. Find it through __file__.",
        sorted(shared_files),
    )
    # An unrecorded case, or a process that a case started, may run any function.
    unmeasured = any(state.runs and not state.head.processes for state in states)
    if runs_children or unmeasured or not used or not all(head in sides for sides in used.values()):
        return Reach(reached, None, caveats)
    on_head = functools.reduce(Usage.__or__, (sides[head] for sides in used.values()))
    return Reach(reached, diff.not_run(on_head), caveats)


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
        self._carry(
            [Usage(modules=u.modules, packages=u.packages, libraries=u.libraries) for u in own]
        )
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
        for name, file in modules.items():
            if not file.endswith(".py"):
                usage.libraries[name] = file
            elif path := self._path_of(checkout.root, file):
                usage.modules.add(path)
            else:
                usage.packages.add(name.partition(".")[0])
        return usage

    def _find_path(self, root: Path, file: str) -> str | None:
        """Name a file from the root. An installed copy of an edited file gets that file's name."""
        if not is_installed(file) and (source := source_within(file, root)):
            return source.as_posix()
        name = file.rpartition("/")[2]
        namesakes = (path for path in self._diff.paths if path.rpartition("/")[2] == name)
        return next((path for path in namesakes if _same(file, str(root / path))), None)


def _done_once(first: Usage, second: Usage) -> Usage:
    return Usage(
        first.functions - second.functions,
        first.files - second.files,
        second.modules,
        second.packages,
        second.libraries,
        first.started_process and not second.started_process,
        first.compiled and not second.compiled,
    )


def _is_test(path: str) -> bool:
    named_so = any(map(PurePosixPath(path).match, ("test_*.py", "*_test.py", "conftest.py")))
    return named_so or folder_of_tests(path, ".") is not None


def _same(file: str, other: str) -> bool:
    return file == other or same_content(file, other)
