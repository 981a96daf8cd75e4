"""Reads mlx-benchmark's table as CSV: a row for each operation, a column for each backend."""

from ci_bench.formats.cells import (
    HeaderCandidate,
    decimal_mark,
    header_candidates,
    is_number,
    is_placeholder,
    read_number,
    read_rows,
)
from ci_bench.formats.foreign_run import ForeignBenchmark, ForeignRun, ForeignSamples, ReadContext
from ci_bench.formats.text import MAX_CASES, TOO_MANY_CASES, Refusal, plain_name, quoted
from ci_bench.formats.units import ForeignUnit

_BACKENDS = {"mlx_gpu_compile", "mlx_gpu", "mlx_cpu", "mps", "cpu", "cuda"}
_CHARACTERS_SEARCHED_FOR_HEADER = 10_000
_MILLISECONDS = ForeignUnit(factor=1e-3)


def recognises(text: str) -> bool:
    return _find_header(text) is not None


def read(text: str, context: ReadContext) -> ForeignRun:
    header = _find_header(text)
    assert header
    if text.count(header.delimiter) > 2 * MAX_CASES:
        raise Refusal(TOO_MANY_CASES)
    cells = _cells(text, header)
    numbers = ((line, cell) for line, _, _, cell in cells if is_number(cell))
    mark, warnings = decimal_mark(numbers, header.delimiter)
    benchmarks = []
    for line, name, backend, cell in cells:
        if not is_number(cell) and not is_placeholder(cell):
            raise Refusal(f"line {line}: {quoted(cell)} is not a number")
        value = read_number(cell, mark) if is_number(cell) else None
        samples = ForeignSamples(context.unit or _MILLISECONDS, [[value]])
        benchmarks.append(
            ForeignBenchmark(name, [samples], {"backend": backend}, f"{name} [{backend}]")
        )
    return ForeignRun("mlx-benchmark", benchmarks, warnings=warnings)


def _find_header(text: str) -> HeaderCandidate | None:
    for row in header_candidates(text[:_CHARACTERS_SEARCHED_FOR_HEADER]):
        if "operation" in row.names and row.names & _BACKENDS and "commit" not in row.names:
            return row
    return None


def _cells(text: str, header: HeaderCandidate) -> list[tuple[int, str, str, str]]:
    """Return the line, operation, backend and text of each time, but no speed-ups or totals."""
    rows = read_rows(text, header)
    headings = [name.lower() for name in next(rows)[1]]
    cells = []
    for line, row in rows:
        by_heading = dict(zip(headings, row, strict=False))
        if len(row) != len(headings) or not (name := by_heading.get("operation")):
            raise Refusal(f"line {line} needs an operation and {len(headings)} cells in all")
        cells += [
            (line, plain_name(name), backend, cell)
            for backend, cell in by_heading.items()
            if backend in _BACKENDS and cell and name.lower() != "total"
        ]
    return cells
