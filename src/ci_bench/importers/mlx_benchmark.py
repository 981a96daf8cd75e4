"""A table of mlx-benchmark, saved as CSV: operations down, backends across, in milliseconds."""

import csv
import io
import re

from ci_bench.importers.foreign_run import Benchmark, ForeignRun, Hints, Measure
from ci_bench.importers.numbers import decimal_mark, is_number, is_placeholder, read_number
from ci_bench.importers.rows import MAX_CASES, TOO_MANY_CASES, Refusal, plain_name, quoted
from ci_bench.importers.units import Unit

_BACKEND = r"(?:mlx_gpu_compile|mlx_gpu|mlx_cpu|mps|cpu|cuda)"
_HEADER = re.compile(rf'\s*"?Operation"? *([,;\t]) *"?{_BACKEND}\b', re.IGNORECASE)


def recognises(text: str) -> bool:
    return bool(_HEADER.match(text))


def read(text: str, hints: Hints) -> ForeignRun:
    found = _HEADER.match(text)
    assert found
    delimiter = found[1]
    if text.count(delimiter) > 2 * MAX_CASES:
        raise Refusal(TOO_MANY_CASES)
    cells = _cells(text, delimiter)
    numbers = ((line, cell) for line, _, _, cell in cells if is_number(cell))
    mark, warnings = decimal_mark(numbers, delimiter)
    benchmarks = []
    for line, name, backend, cell in cells:
        if not is_number(cell) and not is_placeholder(cell):
            raise Refusal(f"line {line}: {quoted(cell)} is not a number")
        value = read_number(cell, mark) if is_number(cell) else None
        measure = Measure(hints.unit or Unit(factor=1e-3), [[value]])
        benchmarks.append(Benchmark(name, [measure], {"backend": backend}, f"{name} [{backend}]"))
    return ForeignRun("mlx-benchmark", benchmarks, warnings=warnings)


def _cells(text: str, delimiter: str) -> list[tuple[int, str, str, str]]:
    """Each time's line, operation, backend and text. Columns of speed-ups are passed over."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        rows = [(reader.line_num, row) for row in reader if any(map(str.strip, row))]
    except csv.Error as error:
        raise Refusal(f"line {reader.line_num} is not valid CSV: {error}") from error
    header = [name.strip().lower() for name in rows[0][1]]
    cells = []
    for line, row in rows[1:]:
        if len(row) != len(header) or not row[0].strip():
            raise Refusal(f"line {line} does not have a name and {len(header) - 1} cells")
        cells += [
            (line, plain_name(row[0]), backend, cell.strip())
            for backend, cell in zip(header, row, strict=True)
            if re.fullmatch(_BACKEND, backend) and cell.strip()
        ]
    return cells
