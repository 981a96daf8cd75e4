"""Runs the parts one after another, each within its own time, whatever became of the last."""

import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gpu_report.job import Job, PartFailed
from benchmarks.gpu_report.table import Line


@dataclass(frozen=True)
class Part:
    name: str
    measure: Callable[[Job], Iterator[Line]]
    share: float
    """Its claim on the report's time, in proportion to that of the other parts."""


def run_parts(
    parts: Sequence[Part], seconds: float, output: Path, *, backend: str, short: bool
) -> Iterator[Line]:
    """Time that a part leaves unused is shared among the later ones."""
    end = time.monotonic() + seconds
    for index, part in enumerate(parts):
        start = time.monotonic()
        limit = (end - start) * part.share / sum(one.share for one in parts[index:])
        print(f"{part.name}: at most {limit:.0f} s", file=sys.stderr, flush=True)
        log = output / f"{part.name}.log"
        log.write_text("")
        with tempfile.TemporaryDirectory(
            prefix="gpu-report-", ignore_cleanup_errors=True
        ) as folder:
            yield from _lines_of(part, Job(backend, short, log, Path(folder), start + limit))
        print(f"{part.name}: took {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)


def _lines_of(part: Part, job: Job) -> Iterator[Line]:
    try:
        yield from part.measure(job)
    except Exception as error:
        with job.log.open("a", encoding="utf-8") as log:
            traceback.print_exc(file=log)
        reason = str(error) if isinstance(error, PartFailed) else type(error).__name__
        found = f"{reason}: see {job.log.name}"
        yield Line(part.name, found, "runs to its end", met=False, depends_on_timing=False)
