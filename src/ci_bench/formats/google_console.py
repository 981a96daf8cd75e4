"""Reads the table that Google Benchmark prints by default.

Such a program runs for a fixed time, however fast its code is, so its own wall time says nothing.
"""

import re
from collections.abc import Iterator

from ci_bench.formats import google_benchmark
from ci_bench.formats.foreign_run import ForeignRun, ReadContext

_HEADER = re.compile(r"^Benchmark +Time +CPU +Iterations\b", re.MULTILINE)
_NUMBER = r"\d+(?:\.\d+)?(?:e[+-]\d+)?"
_TIMED = re.compile(rf"(.*?\S) +({_NUMBER}) ([num]?s) +{_NUMBER} \3 +(\d{{1,18}})\b")
_STOPPED = re.compile(r"(.*?\S) +(ERROR OCCURRED|SKIPPED): '(.*)'")
_LONGEST_LINE = 1000


def recognises(text: str) -> bool:
    return _HEADER.search(text) is not None


def read(text: str, context: ReadContext) -> ForeignRun:
    return google_benchmark.read({"benchmarks": list(_rows(text))}, context)


def _rows(text: str) -> Iterator[dict[str, object]]:
    """Yield each line as the JSON would have it."""
    for line in text.splitlines():
        if timed := _TIMED.match(line[:_LONGEST_LINE]):
            name, time, unit, iterations = timed.groups()
            yield {"name": name, "real_time": time, "time_unit": unit, "iterations": iterations}
        elif stopped := _STOPPED.match(line[:_LONGEST_LINE]):
            name, how, why = stopped.groups()
            if how == "SKIPPED":
                yield {"name": name, "skipped": True, "skip_message": why}
            else:
                yield {"name": name, "error_occurred": True, "error_message": why}
