"""MLX's global settings. It has no getter for most of them, so their setters are wrapped."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

_COMPILE = "compile"
_LIMITS = ("set_cache_limit", "set_memory_limit", "set_wired_limit")


class Settings:
    def __init__(self) -> None:
        self._defaults: dict[str, int] = {}
        self._values: dict[str, int] = {}
        """Both hold only the settings that have been set."""

    def watch(self, mx: Any) -> None:
        if hasattr(mx.disable_compile, "__wrapped__"):
            return
        self._mx = mx
        self._defaults[_COMPILE] = "MLX_DISABLE_COMPILE" not in os.environ
        mx.enable_compile = self._switching(mx.enable_compile, to=True)
        mx.disable_compile = self._switching(mx.disable_compile, to=False)
        for owner in (mx, mx.metal):  # The second has their deprecated names.
            for name in filter(functools.partial(hasattr, owner), _LIMITS):
                setattr(owner, name, self._limiting(getattr(owner, name), name))

    def changed(self) -> dict[str, int]:
        """Return the settings that differ from their defaults."""
        return {name: now for name, now in self._values.items() if now != self._defaults[name]}

    @contextlib.contextmanager
    def restoring(self) -> Iterator[None]:
        before = dict(self._values)
        try:
            yield
        finally:
            for name, now in list(self._values.items()):
                if (earlier := before.get(name, self._defaults[name])) != now:
                    self._set(name, earlier)

    def _set(self, name: str, value: int) -> None:
        if name == _COMPILE:
            (self._mx.enable_compile if value else self._mx.disable_compile)()
        else:
            getattr(self._mx, name)(value)

    def _switching(self, function: Callable[[], None], to: bool) -> Callable[[], None]:
        @functools.wraps(function)
        def switch() -> None:
            function()
            self._values[_COMPILE] = to

        return switch

    def _limiting(self, function: Callable[[int], int], name: str) -> Callable[[int], int]:
        @functools.wraps(function)
        def set_limit(limit: int) -> int:
            previous = function(limit)
            self._defaults.setdefault(name, previous)
            self._values[name] = limit
            return previous

        return set_limit


SETTINGS = Settings()
