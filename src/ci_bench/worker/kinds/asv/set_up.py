"""Setting a case up and tearing it down as asv does, with its cache and in a folder of its own."""

import contextlib
import inspect
import os
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ci_bench import api
from ci_bench.worker.kinds.asv.discovery import Case, Function, Instance
from ci_bench.worker.source_hash import digest

TimeLimit = Callable[[float | None], None]
_CACHE_FILE = "cache.pickle"


class SetUp:
    """One case, between its first set-up and its last teardown."""

    def __init__(self, instance: Instance, arguments: tuple[Any, ...]) -> None:
        self.instance, self.arguments = instance, arguments
        self.function = instance.function
        self._setups, self._teardowns = instance.setups, instance.teardowns
        self._is_fresh = False

    def call(self) -> Any:
        return self.function(*self.arguments)

    def start(self) -> None:
        try:
            for setup in self._setups:
                setup(*self.arguments)
        except NotImplementedError as error:
            raise api.Skipped(_reason_of(error, "its setup")) from None
        self._is_fresh = True

    def before_call(self) -> None:
        """See that the next call has a set-up to itself."""
        if not self._is_fresh:
            self.again()
        self._is_fresh = False

    def again(self) -> None:
        self.end()
        self.start()

    def end(self) -> None:
        for teardown in self._teardowns:
            teardown(*self.arguments)


def _reason_of(error: BaseException, subject: str) -> str:
    return str(error).strip().partition("\n")[0] or f"{subject} raises {type(error).__name__}"


def _is_a_skip(error: BaseException) -> bool:
    """Tell asv's own exception by its name, since it comes from asv_runner or from the stand-in."""
    return any(one.__name__ == "SkipNotImplemented" for one in type(error).__mro__)


@contextlib.contextmanager
def set_up(case: Case, caches: Path, limit_time: TimeLimit) -> Iterator[SetUp]:
    """`caches` is the folder for what `setup_cache` makes. Only one checkout may use it."""
    instance = case.benchmark.instantiate()
    if case.values in instance.get("skip_params", ()):
        raise api.Skipped("skip_params lists these parameters")
    with contextlib.ExitStack() as stack:
        stack.callback(os.chdir, Path.cwd())
        caches.mkdir(parents=True, exist_ok=True)
        if instance.get("setup_cache"):
            cache = _enter_cache(case.benchmark.instantiate(), caches, limit_time)
        else:
            empty = tempfile.TemporaryDirectory(dir=caches, ignore_cleanup_errors=True)
            os.chdir(stack.enter_context(empty))
            cache = None
        limit_time(instance.get("timeout"))
        ready = SetUp(instance, case.values if cache is None else (cache, *case.values))
        try:
            ready.start()
            yield ready
        except BaseException as error:
            with contextlib.suppress(Exception):  # It may miss what the set-up never made.
                ready.end()
            if _is_a_skip(error):
                raise api.Skipped(_reason_of(error, "it")) from None
            raise
        ready.end()


def _enter_cache(instance: Instance, caches: Path, limit_time: TimeLimit) -> Any:
    """Go to the folder of the case's `setup_cache`, and return a fresh copy of its value.

    It runs once for all the benchmarks that share it, and for all of a checkout's workers.
    """
    setup_cache = instance.get("setup_cache")
    code = inspect.unwrap(setup_cache).__code__
    folder = caches / digest([f"{code.co_filename}:{code.co_firstlineno}"])
    file = folder / _CACHE_FILE
    if not file.exists():
        shutil.rmtree(folder, ignore_errors=True)  # An earlier try may have failed halfway.
        folder.mkdir()
        os.chdir(folder)
        limit_time(getattr(setup_cache, "timeout", None) or instance.get("timeout"))
        for setup in filter(_prepares_the_module, instance.setups):
            setup()
        draft = file.with_suffix(".draft")
        with draft.open("wb") as written:
            pickle.dump(setup_cache(), written)
        draft.replace(file)
    os.chdir(folder)
    with file.open("rb") as content:
        return pickle.load(content)


def _prepares_the_module(setup: Function) -> bool:
    """Tell whether it is a plain function that needs no arguments. asv runs those first."""
    try:
        inspect.signature(setup).bind()
    except TypeError:
        return False
    return not inspect.ismethod(setup)
