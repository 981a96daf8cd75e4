"""An output as `worker.outputs` wrote it down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ci_bench.worker.output_arrays import PIECE
from ci_bench.worker.protocol import Message

Values = NDArray[Any]


@dataclass(frozen=True)
class Part:
    """An array, a number, a text, None, or the length of a sequence."""

    file: Path
    path: str
    optional: bool
    shape: list[int]
    dtype: str
    storage: str | None = None
    offset: int = 0
    count: int = 0
    digest: str = ""
    unwritten_non_finite: int = 0

    def pieces(self, count: int) -> Iterator[Values]:
        with self.file.open("rb") as values:
            values.seek(self.offset)
            for start in range(0, count, PIECE):
                yield np.fromfile(values, self.storage, min(PIECE, count - start))

    def element(self, index: int) -> str:
        if not self.shape:
            return self.path
        place = np.unravel_index(index % math.prod(self.shape), self.shape)
        return f"{self.path}[{', '.join(map(str, place))}]"


@dataclass(frozen=True)
class Output:
    file: Path
    description: Message
    working_dtypes: tuple[str, ...] = ()
    """Those that the call computes in, once they have been asked for."""

    @property
    def parts(self) -> list[Part]:
        return [Part(self.file, **one) for one in self.description["parts"]]

    def discard(self) -> None:
        self.file.unlink(missing_ok=True)
