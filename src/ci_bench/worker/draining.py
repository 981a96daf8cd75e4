"""Running an iterator to its end, without hanging or filling the memory if it has none."""

import contextlib
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from itertools import chain, islice
from typing import Any

from ci_bench.worker.backends import Backend
from ci_bench.worker.clock import perf_counter
from ci_bench.worker.devices.memory import best_host_gauge
from ci_bench.worker.protocol import ITEMS_OF_AN_ENDLESS_ITERATOR

_FIRST_PIECE = 64
_PATIENCE_SECONDS = 3.0
_PATIENCE_IN_ITEM_SECONDS = 1e5
"""Items times seconds must pass this too, so a few slow items, as in decoding, get far longer."""
_MOST_BYTES = 512 * 2**20
_SECONDS_BETWEEN_GAUGINGS = 0.02


class Drained(list[Any]):
    """The items of an iterator. A check or a metric can still use it as that iterator."""

    _source: object = None
    _position = 0

    def __next__(self) -> Any:
        if self._position >= len(self):
            raise StopIteration
        self._position += 1
        return self[self._position - 1]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)


class Drain:
    """Drains the iterators of one case. It learns their length, so later calls take one piece."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._most_items = sys.maxsize
        self._keeps_more = True
        self.first_piece = _FIRST_PIECE
        """This many items can be taken without a look at the clock or the memory."""
        self.gave_up_after: int | None = None
        """How many items it had taken of an iterator when it judged that one endless."""

    def limit(self, most_items: int) -> None:
        self._most_items, self.first_piece = most_items, min(self.first_piece, most_items)

    def items_of(self, iterator: Iterator[Any]) -> Drained:
        source = chain(iterator)  # Each `islice` calls `__iter__`, which may start it anew.
        items = Drained(islice(source, self.first_piece))
        items._source = iterator
        if len(items) == self.first_piece:
            self.add_rest(source, items)
        return items

    def add_rest(self, iterator: Iterator[Any], items: list[Any]) -> None:
        for piece, size in self._further_pieces(items):
            piece.extend(islice(iterator, size))

    async def items_of_async(self, iterator: AsyncIterator[Any]) -> Drained:
        items = Drained()
        items._source = iterator
        await _fill(items, self.first_piece, iterator)
        if len(items) == self.first_piece:
            for piece, size in self._further_pieces(items):
                await _fill(piece, size, iterator)
            if isinstance(iterator, AsyncGenerator):
                await iterator.aclose()  # If it was cut short, the loop would need a task for this.
        return items

    def _further_pieces(self, items: list[Any]) -> Iterator[tuple[list[Any], int]]:
        """Yield lists to fill, each with its size. They join `items` while there is room."""
        count, started = len(items), perf_counter()
        gauged, levels = started, None
        while count < self._most_items:
            piece: list[Any] = []
            size = min(len(items) // 4 + 1, self._most_items - count)
            yield piece, size
            self._backend.evaluate(piece)  # A lazy array takes its time and its memory only now.
            count += len(piece)
            if self._keeps_more:
                items += piece
            if len(piece) < size:
                break
            now = perf_counter()
            if self._seems_endless(count, now - started):
                self.gave_up_after = count
                self.limit(ITEMS_OF_AN_ENDLESS_ITERATOR)
                del items[ITEMS_OF_AN_ENDLESS_ITERATOR:]
                return
            if self._keeps_more and now - gauged > _SECONDS_BETWEEN_GAUGINGS:
                gauged, latest = now, self._memory_levels()
                levels = levels or latest
                growth = max(new - old for old, new in zip(levels, latest, strict=True))
                self._keeps_more = growth < _MOST_BYTES
        self.first_piece = min(len(items) * (2 if self._keeps_more else 1), self._most_items)

    def _seems_endless(self, count: int, seconds: float) -> bool:
        is_long = seconds > _PATIENCE_SECONDS and count * seconds > _PATIENCE_IN_ITEM_SECONDS
        return is_long and self._most_items == sys.maxsize

    def _memory_levels(self) -> tuple[int, int]:
        return best_host_gauge().level(), self._backend.memory_gauge().level()


async def _fill(piece: list[Any], size: int, iterator: AsyncIterator[Any]) -> None:
    with contextlib.suppress(StopAsyncIteration):
        for _ in range(size):
            piece.append(await anext(iterator))
