"""Waiting for MLX's work on every stream. MLX neither lists its streams nor waits for them all.

So the functions that make streams are wrapped. Only `async_eval` leaves work behind, and it is
wrapped too, so that code which never calls it pays for no wait on an idle stream.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

_Function = Callable[..., Any]


class Streams:
    def __init__(self) -> None:
        self.have_work = False
        """Whether `async_eval` has been called since the last `wait`."""
        self._streams: list[Any] = []
        self._sent_by_other_threads: dict[int, tuple[Any, ...]] = {}
        """A thread's streams are its own, so what it sent last is waited for in their place."""
        self._thread = threading.get_ident()

    def watch(self, mx: Any) -> None:
        self._mx = mx
        wrappers = {
            "async_eval": self._sending,
            "new_stream": functools.partial(self._making, for_any_thread=False),
            "new_thread_local_stream": functools.partial(self._making, for_any_thread=True),
            "new_thread_unsafe_stream": functools.partial(self._making, for_any_thread=True),
            "clear_streams": self._clearing,
        }
        for name, wrap in wrappers.items():
            function = getattr(mx, name, None)  # An older MLX lacks some.
            if function and not hasattr(function, "__wrapped__"):
                setattr(mx, name, functools.wraps(function)(wrap(function)))  # type: ignore[operator]

    def wait(self) -> None:
        if threading.get_ident() != self._thread:
            return  # A lap on another thread cannot use this one's streams.
        mx, self.have_work = self._mx, False
        devices = [device for device in (mx.cpu, mx.gpu) if mx.is_available(mx.Device(device))]
        for stream in (*map(mx.default_stream, devices), *self._streams):
            mx.synchronize(stream)
        while self._sent_by_other_threads:
            mx.eval(*self._sent_by_other_threads.popitem()[1])

    def _sending(self, function: _Function) -> _Function:
        def async_eval(*arrays: Any) -> None:
            function(*arrays)
            if (thread := threading.get_ident()) != self._thread:
                self._sent_by_other_threads[thread] = arrays
            self.have_work = True

        return async_eval

    def _making(self, function: _Function, for_any_thread: bool) -> _Function:
        def new_stream(*args: Any, **kwargs: Any) -> Any:
            stream = function(*args, **kwargs)
            if for_any_thread or threading.get_ident() == self._thread:
                self._streams.append(stream)
            return stream

        return new_stream

    def _clearing(self, function: _Function) -> _Function:
        def clear_streams() -> None:
            if threading.get_ident() == self._thread:
                self.wait()
                self._streams = [
                    one for one in self._streams if not isinstance(one, self._mx.Stream)
                ]
            function()

        return clear_streams


STREAMS = Streams()
