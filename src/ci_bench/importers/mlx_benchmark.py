"""A table of mlx-benchmark, saved as CSV: operations down, backends across, in milliseconds."""

import csv
import io
from itertools import islice

from ci_bench.importers.cells import decimal_mark, is_number, is_placeholder, read_number
from ci_bench.importers.foreign_run import ForeignBenchmark, ForeignRun, ForeignSamples, ReadContext
from ci_bench.importers.text import MAX_CASES, TOO_MANY_CASES, Refusal, plain_name, quoted
from ci_bench.importers.units import ForeignUnit

_BACKENDS = {"mlx_gpu_compile", "mlx_gpu", "mlx_cpu", "mps", "cpu", "cuda"}
_SEARCHED_FOR_HEADER = 10_000


def recognises(text: str) -> bool:
    return _find_header(text) is not None


def read(text: str, context: ReadContext) -> ForeignRun:
    found = _find_header(text)
    assert found
    delimiter, above = found
    if text.count(delimiter) > 2 * MAX_CASES:
        raise Refusal(TOO_MANY_CASES)
    cells = _cells(text, delimiter, above)
    numbers = ((line, cell) for line, _, _, cell in cells if is_number(cell))
    mark, warnings = decimal_mark(numbers, delimiter)
    benchmarks = []
    for line, name, backend, cell in cells:
        if not is_number(cell) and not is_placeholder(cell):
            raise Refusal(f"line {line}: {quoted(cell)} is not a number")
        value = read_number(cell, mark) if is_number(cell) else None
        measure = ForeignSamples(context.unit or ForeignUnit(factor=1e-3), [[value]])
        benchmarks.append(
            ForeignBenchmark(name, [measure], {"backend": backend}, f"{name} [{backend}]")
        )
    return ForeignRun("mlx-benchmark", benchmarks, warnings=warnings)


def _find_header(text: str) -> tuple[str, int] | None:
    """The delimiter, and how many lines lie above the header."""
    for above, line in enumerate(io.StringIO(text[:_SEARCHED_FOR_HEADER], newline="")):
        for delimiter in ",;\t|":
            names = {cell.strip().strip('"').lower() for cell in line.split(delimiter)}
            if "operation" in names and names & _BACKENDS and "commit" not in names:
                return delimiter, above
    return None


def _cells(text: str, delimiter: str, above: int) -> list[tuple[int, str, str, str]]:
    """Each time's line, operation, backend and text. Speed-ups and totals are passed over."""
    lines = islice(io.StringIO(text, newline=""), above, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [(above + reader.line_num, row) for row in reader if any(map(str.strip, row))]
    except csv.Error as error:
        raise Refusal(f"line {above + reader.line_num} is not valid CSV: {error}") from error
    header = [name.strip().lower() for name in rows[0][1]]
    cells = []
    for line, row in rows[1:]:
        by_heading = dict(zip(header, map(str.strip, row), strict=False))
        if len(row) != len(header) or not (name := by_heading.get("operation")):
            raise Refusal(f"line {line} needs an operation and {len(header)} cells in all")
        cells += [
            (line, plain_name(name), backend, cell)
            for backend, cell in by_heading.items()
            if backend in _BACKENDS and cell and name.lower() != "total"
        ]
    return cells
