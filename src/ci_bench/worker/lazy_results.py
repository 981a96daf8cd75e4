"""Finding what is lazy in a call's result, and running it to its end.

Results are searched off the clock, after every sample. Inside the clock only the places where
something was found are visited, so an ordinary result costs nothing.
"""

import contextlib
import copy
import functools
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from types import CoroutineType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any, Literal

from ci_bench.worker import event_loop
from ci_bench.worker.backends import Backend
from ci_bench.worker.draining import Drain
from ci_bench.worker.frameworks.registry import FRAMEWORKS, framework_of_array, loaded_frameworks

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Step = Callable[[], Any]
_Kind = Literal[
    "iterator",
    "async iterator",
    "awaitable",
    "future",
    "future of a lazy value",
    "lazy array",
    "container",
    "object",
    "leaf",
]
_Path = tuple[str, ...]
_EVERY_ITEM = "[]"
"""A step of a path, where any other step is an attribute's name."""

GENERATORS = frozenset({GeneratorType, map, filter, zip})
_CONTAINERS = (list, tuple, dict, set, frozenset, deque)
_LEAVES = (
    *(type(None), int, float, complex, str, bytes, type, ModuleType, FunctionType, MethodType),
    *weakref.ProxyTypes,  # They have an iterator's methods, whatever they stand for.
)
_MOST_ITEMS_SEARCHED = 10_000
_MOST_OBJECTS_SEARCHED = 200


class _Place:
    """A place in the results, with the kinds of lazy value that have been found there."""

    def __init__(self) -> None:
        self.kinds: set[_Kind] = set()
        self.below: dict[str, _Place] = {}

    def add(self, path: _Path, kind: _Kind) -> bool:
        """Note a kind at the end of a path, and tell whether that is news."""
        if path:
            return self.below.setdefault(path[0], _Place()).add(path[1:], kind)
        is_news = kind not in self.kinds
        self.kinds.add(kind)
        return is_news


class LazyResults:
    """Learns where the results of one case are lazy, and makes steps that finish them."""

    def __init__(self, backend: Backend, state: Any) -> None:
        self._backend, self._state = backend, state
        self._evaluate: Callable[..., None] | None = None
        self._top = _Place()
        self._searches = 0
        self._left_alone: dict[int, tuple[object, int]] = {}
        """By id: each iterator that others hold too, and the search that first met it."""
        self.drain = Drain(backend)
        self.loop: AbstractEventLoop | None = None
        """This is set once a result must be awaited. Steps are then coroutine functions."""
        self.reuses_iterator = False
        """Whether two calls have returned the same iterator, which is then never drained."""

    def learn_from(self, box: list[Any], *, again: bool = False) -> bool:
        """Search a result, and tell whether steps must now do more.

        The caller must hold the result only in `box`, since references tell whose an iterator is.
        `again` says that the result comes from the same call as in the last search.
        """
        self._searches += not again
        earlier, self._left_alone = self._left_alone, {}
        has_news = False
        for value, kind, path, is_shared in _lazy_values_in(box):
            if kind == "lazy array":
                framework = framework_of_array(value)
                if framework and not (self._backend.is_lazy or self._evaluate):
                    self._evaluate, has_news = framework.evaluate, True
            elif not (is_shared and kind.endswith("iterator") and self._leaves(value, earlier)):
                has_news |= self._top.add(path, kind)
                # A future in a known place has been waited for, so looking into it costs no time.
                if kind == "future" and not has_news and any(_lazy_values_in([_result_of(value)])):
                    has_news = self._top.add(path, "future of a lazy value")
                if kind in ("awaitable", "async iterator"):
                    self.loop = self.loop or event_loop.loop_for(value)
        return has_news

    def finishing(self, function: Step, *, always_evaluate: bool = False) -> Step:
        """Return a step that calls the function and finishes its result."""
        backend, state, top, finish = self._backend, self._state, self._top, self._finish
        evaluate = self._evaluate or (
            backend.evaluate if backend.is_lazy or always_evaluate else None
        )

        only_awaits = top.kinds == {"awaitable"} and not top.below

        async def awaiting() -> Any:
            result = function()
            if type(result) is CoroutineType:  # This is the usual case, so it gets a short cut.
                result = await result
            if not only_awaits or _kind_of(type(result)) == "awaitable":
                result = await finish(result, top)
            if evaluate:
                evaluate(result, state)
            return result

        if self.loop:
            return awaiting
        step = self._blocking(function) if top.kinds or top.below else function
        if evaluate is None:
            return step

        def evaluating() -> Any:
            result = step()
            evaluate(result, state)
            return result

        return evaluating

    def _blocking(self, function: Step) -> Step:
        top, drain = self._top, self.drain
        # A lone generator is the usual case, so it gets a short cut.
        quick = GENERATORS if top.kinds == {"iterator"} and not top.below else frozenset()

        def step() -> Any:
            result = function()
            if type(result) in quick and not self._left_alone:
                items = list(islice(result, drain.first_piece))
                if len(items) == drain.first_piece:
                    drain.add_rest(result, items)
                return items
            try:
                self._finish(result, top).send(None)
            except StopIteration as finished:
                return finished.value
            raise AssertionError("nothing is awaited until there is a loop")

        return step

    def _leaves(self, iterator: object, earlier: dict[int, tuple[object, int]]) -> bool:
        """Decide on an iterator that others hold too, by whether each call returns a new one."""
        _, first_met = earlier.get(id(iterator), (None, self._searches))
        if first_met < self._searches:
            self.reuses_iterator = True
        elif not self.reuses_iterator and any(met < first_met for _, met in earlier.values()):
            return False
        self._left_alone[id(iterator)] = iterator, first_met
        return True

    async def _finish(self, value: Any, place: _Place) -> Any:
        """Return the value with each iterator's items, and each awaited result, in its place."""
        kind = _kind_of(type(value))
        while kind == "awaitable" and kind in place.kinds:
            value = await value
            kind = _kind_of(type(value))
        # Any other future stays in its place, where the benchmark's check expects it.
        while kind == "future" and "future of a lazy value" in place.kinds:
            value = _result_of(value)
            kind = _kind_of(type(value))
        if kind in place.kinds and id(value) not in self._left_alone:
            if kind == "future":
                _result_of(value)
            elif kind == "iterator":
                value, kind = self.drain.items_of(value), "container"
            else:
                value, kind = await self.drain.items_of_async(value), "container"
        for name, below in place.below.items():
            if kind == "container" and name == _EVERY_ITEM:
                items = [await self._finish(item, below) for item in _items_of(value)]
                value = _with_items(value, items)
            elif kind == "object":
                part = getattr(value, name, None)
                if (finished := await self._finish(part, below)) is not part:
                    object.__setattr__(value, name, finished)
        return value


def _lazy_values_in(box: list[Any]) -> Iterator[tuple[Any, _Kind, _Path, bool]]:
    """Yield each lazy value with its kind, its path, and whether others than the result hold it."""
    waiting: list[tuple[Any, _Kind, _Path, bool]] = [(box, "container", (), False)]
    for value, kind, path, is_shared in waiting:
        if kind == "container":
            parts = list(islice(_items_of(value), _MOST_ITEMS_SEARCHED))
            names = [_EVERY_ITEM] * len(parts)
        elif kind == "object":
            # The attributes of an object that lives on, such as a model, are not the call's work.
            names, parts = ([], []) if is_shared else _public_attributes(value)
        else:
            yield value, kind, path[1:], is_shared
            continue
        if all(_kind_of(one) == "leaf" for one in set(map(type, parts))):
            continue
        for name, part, references in zip(names, parts, _references(parts), strict=True):
            if len(waiting) >= _MOST_OBJECTS_SEARCHED:
                break
            if (found := _kind_of(type(part))) != "leaf":
                waiting.append((part, found, (*path, name), is_shared or references > _UNSHARED))


def _references(parts: list[Any]) -> list[int]:
    return list(map(sys.getrefcount, parts))


_UNSHARED = _references([object()])[0] + 1
"""The references to a part that only its parent holds, besides the list of parts."""


def _public_attributes(value: object) -> tuple[list[str], list[Any]]:
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
    found: dict[Any, Any] = {}
    for name in (*slots, "__dict__"):
        with contextlib.suppress(AttributeError):
            found[name] = object.__getattribute__(value, name)  # The class's own hook may compute.
    found |= found.pop("__dict__", {})
    names = [name for name in found if isinstance(name, str) and not name.startswith("_")]
    return names, [found[name] for name in names]


def _items_of(container: Any) -> Iterable[Any]:
    """Read a container as its built-in base does, since a subclass may compute its items."""
    if isinstance(container, dict):
        return dict.values(container)
    return next(one for one in _CONTAINERS if isinstance(container, one)).__iter__(container)


def _with_items(container: Any, items: list[Any]) -> Any:
    """Return a copy with other items, since the benchmark may still use the container itself."""
    if all(new is old for new, old in zip(items, _items_of(container), strict=True)):
        return container
    if isinstance(container, tuple):
        return getattr(container, "_make", tuple)(items)
    if not isinstance(container, dict):
        return items
    copied = copy.copy(container)
    for key, item in zip(dict.keys(container), items, strict=True):
        copied[key] = item
    return copied


def _classify(cls: type) -> _Kind:
    def has(*names: str) -> bool:
        return all(any(name in vars(base) for base in cls.__mro__) for name in names)

    if issubclass(cls, _CONTAINERS):
        return "container"
    for framework in loaded_frameworks():
        if issubclass(cls, framework.array_type):
            return "lazy array" if framework.is_lazy else "leaf"
    if issubclass(cls, _LEAVES) or has(
        "read"
    ):  # A file iterates, but to open it is not to read it.
        return "leaf"
    if _waiting_method(cls):
        return "future"
    if has("__await__"):
        return "awaitable"
    if has("__iter__", "__next__"):
        return "iterator"
    return "async iterator" if has("__aiter__", "__anext__") else "object"


_kind_of: Callable[[type], _Kind] = functools.lru_cache(maxsize=1024)(_classify)


def _waiting_method(cls: type) -> str | None:
    for framework in FRAMEWORKS.values():
        for module, name, method in framework.futures:
            if issubclass(cls, getattr(sys.modules.get(module), name, ())):
                return method
    return None


def _result_of(future: Any) -> Any:
    if hasattr(future, "cancelled") and future.cancelled():
        return None
    return getattr(future, _waiting_method(type(future)) or "")()
