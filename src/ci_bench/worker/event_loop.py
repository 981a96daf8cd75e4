"""The event loop that runs async benchmarks. asyncio is slow to import, so only they import it."""

import contextlib
import functools
import inspect
import sys
import warnings
from collections.abc import Awaitable, Iterator
from typing import TYPE_CHECKING, Any

from ci_bench.worker.clock import monotonic

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


def awaited(value: Any) -> Any:
    """Return the value, or what it gives if it must be awaited."""
    return run(value, loop_for(value)) if inspect.isawaitable(value) else value


def is_running() -> bool:
    """Tell whether the caller is itself inside a loop, as an async test is."""
    asyncio = sys.modules.get("asyncio")
    return bool(asyncio and asyncio._get_running_loop())


def loop_for(value: object) -> "AbstractEventLoop":
    """Choose a future's own loop, or else the thread's, to which a set-up's objects are bound."""
    import asyncio

    loop = None
    with warnings.catch_warnings(), contextlib.suppress(RuntimeError):  # The thread has none.
        warnings.simplefilter("ignore", DeprecationWarning)
        loop = value.get_loop() if asyncio.isfuture(value) else asyncio.get_event_loop()
    if loop is None or loop.is_closed() or loop.is_running():
        if _own_loop().is_closed():
            _own_loop.cache_clear()
        loop = _own_loop()
    if type(loop).time is asyncio.BaseEventLoop.time:
        vars(loop)["time"] = monotonic  # With time frozen, its timers would never be due.
    return loop


def run(awaitable: Awaitable[Any], loop: "AbstractEventLoop") -> Any:
    with _outside_any_loop():
        return loop.run_until_complete(awaitable)


@functools.cache
def _own_loop() -> "AbstractEventLoop":
    import asyncio

    return asyncio.new_event_loop()


@contextlib.contextmanager
def _outside_any_loop() -> Iterator[None]:
    """Set an async test's loop aside. It is blocked in the fixture, and loops cannot nest."""
    import asyncio

    with contextlib.ExitStack() as afterwards:
        if outer := asyncio._get_running_loop():
            if task := asyncio.current_task():
                asyncio._leave_task(outer, task)
                afterwards.callback(asyncio._enter_task, outer, task)
            asyncio._set_running_loop(None)
            afterwards.callback(asyncio._set_running_loop, outer)
        yield
