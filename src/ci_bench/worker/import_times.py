"""Timing imports, so that a file's time does not depend on which file was loaded before it.

Each module's own time is kept, with the modules that it asked for, loaded already or not. A file
then costs as much as all that it leads to. Compiling is left out, since one side may have bytecode
that the other lacks.
"""

import builtins
import contextlib
import functools
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from ci_bench.worker.clock import perf_counter
from ci_bench.worker.imports import is_installed, module_files, source_within

_Function = Callable[..., Any]
_LOADING = sys.modules["_frozen_importlib"], "_find_and_load"
"""Every import of a module that is not loaded yet goes through this function."""


class _Unit:
    """A module, a benchmark file, or the start of a suite."""

    def __init__(self) -> None:
        self.seconds = 0.0
        """Without the time of what it imported."""
        self.needs: set[str] = set()


class ImportTimes:
    def __init__(self) -> None:
        self._modules: dict[str, _Unit] = {}
        self._files: dict[str, _Unit] = {}
        self._start = _Unit()
        self._projects_at_start: list[str] | None = None
        self._stack: list[_Unit] = []
        self._since = 0.0
        self._scope = contextlib.ExitStack()
        self._thread = threading.get_ident()
        self._compilers: list[tuple[object, str]] = [(SourceFileLoader, "source_to_code")]

    def leave_out(self, owner: object, name: str) -> None:
        """Name a further function that compiles. Call this while a suite starts."""
        if hasattr(owner, name):
            self._compilers.append((owner, name))
            self._wrap_compiler(owner, name)

    def recording(self, file: str | None) -> contextlib.AbstractContextManager[None]:
        """Record the loading of a file or, for None, what a suite loads as it starts."""
        unit = self._start if file is None else self._files.setdefault(file, _Unit())
        return self._recording(unit)

    def recording_ahead(self) -> contextlib.AbstractContextManager[None]:
        """Record modules that nothing has asked for yet. They count for whatever later does."""
        return self._recording(_Unit())

    def of_installed_modules(self) -> tuple[list[str], float]:
        """List the installed modules that other code asked for, and add up the time of all."""
        files = module_files()
        installed = {name for name in self._modules if is_installed(files.get(name, ""))}
        own = (self._modules[name] for name in self._modules.keys() & files.keys() - installed)
        asked = {name for unit in (self._start, *self._files.values(), *own) for name in unit.needs}
        names = [name for name in self._modules if name in installed and name in asked]
        return names, sum(self._modules[name].seconds for name in installed)

    @contextlib.contextmanager
    def _recording(self, unit: _Unit) -> Iterator[None]:
        with self._scope as scope:
            scope.enter_context(_wrapped(*_LOADING, self._around_load))
            scope.enter_context(_wrapped(builtins, "__import__", self._around_statement))
            for owner, name in self._compilers:
                self._wrap_compiler(owner, name)
            scope.enter_context(self._charging(unit))
            yield

    def seconds_for(self, file: str, root: Path) -> float | None:
        """Return what the file would take to import alone, or None if it is not the project's."""
        if file not in self._files or not (root / file).exists():
            return None
        if self._projects_at_start is None:  # Its conftests count, but not the suite's runner.
            self._projects_at_start = [one for one in self._start.needs if _is_within(one, root)]
        names = [*self._files[file].needs, *self._projects_at_start]
        reached: dict[str, _Unit] = {}
        for name in names:
            if name not in reached and (unit := self._modules.get(name)):
                reached[name] = unit
                names += unit.needs
        return self._files[file].seconds + sum(unit.seconds for unit in reached.values())

    def _wrap_compiler(self, owner: object, name: str) -> None:
        self._scope.enter_context(_wrapped(owner, name, lambda *_: self._charging(_Unit())))

    def _around_load(self, name: str, *_: object) -> contextlib.AbstractContextManager[None]:
        self._note(name)
        return self._charging(self._modules.setdefault(name, _Unit()))

    def _around_statement(
        self, name: str = "", scope: Any = None, _: object = None, taken: Any = (), level: int = 0
    ) -> None:
        with contextlib.suppress(ImportError, AttributeError, TypeError):  # The import will tell.
            if level:
                name = importlib.util.resolve_name("." * level + name, scope.get("__package__"))
            for full_name in (name, *(f"{name}.{one}" for one in taken or ())):
                self._note(full_name)

    def _note(self, name: str) -> None:
        if self._stack and threading.get_ident() == self._thread:
            needs = self._stack[-1].needs
            while name and name not in needs:
                needs.add(name)
                name = name.rpartition(".")[0]

    @contextlib.contextmanager
    def _charging(self, unit: _Unit) -> Iterator[None]:
        if threading.get_ident() != self._thread:
            yield
            return
        self._settle()
        self._stack.append(unit)
        try:
            yield
        finally:
            self._settle()
            self._stack.pop()

    def _settle(self) -> None:
        now = perf_counter()
        if self._stack:
            self._stack[-1].seconds += now - self._since
        self._since = now


class ImportStopwatch:
    """Adds up the time that some code spends importing."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth = 0

    def running(self) -> contextlib.AbstractContextManager[None]:
        return _wrapped(*_LOADING, self._around_load)

    @contextlib.contextmanager
    def _around_load(self, *_: object) -> Iterator[None]:
        started = perf_counter()
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                self.seconds += perf_counter() - started


@contextlib.contextmanager
def _wrapped(owner: object, name: str, around: _Function) -> Iterator[None]:
    """Show each call's positional arguments to `around`, and make it in any context that gives."""
    original, is_active = getattr(owner, name), True

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with (is_active and around(*args)) or contextlib.nullcontext():
            return original(*args, **kwargs)

    # Warnings skip frames of this name as they look for the importer, by which users filter them.
    wrapper.__code__ = wrapper.__code__.replace(co_filename="<frozen importlib._bootstrap>")  # type: ignore[attr-defined]
    setattr(owner, name, wrapper)
    try:
        yield
    finally:
        is_active = False
        if getattr(owner, name) is wrapper:  # Otherwise a library's own wrapper now calls it.
            setattr(owner, name, original)


def _is_within(module: str, root: Path) -> bool:
    try:
        # Any ordinary look at a lazy module would import it.
        file = object.__getattribute__(sys.modules[module], "__dict__").get("__file__")
    except (KeyError, AttributeError):
        return False
    return (
        isinstance(file, str)
        and not module.startswith("ci_bench")
        and bool(source_within(file, root))
    )
