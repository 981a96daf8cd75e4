"""Opens another tool's file, and tells its format from its content."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from ci_bench.errors import UsageError
from ci_bench.formats import (
    action_custom,
    action_data,
    asv,
    csv_table,
    flat_json,
    google_benchmark,
    google_console,
    hyperfine,
    mlx_benchmark,
    nvbench,
    pyperf,
    pytest_benchmark,
    triton_table,
    vllm_bench,
)
from ci_bench.formats.foreign_history import ForeignHistory
from ci_bench.formats.foreign_run import ForeignRun, ReadContext, require_a_value
from ci_bench.formats.text import (
    MAX_CASES,
    TOO_MANY_CASES,
    Refusal,
    UnknownFormat,
    is_json,
    nothing_measured,
    parse_json,
    quoted,
    read_text,
)
from ci_bench.formats.units import Directions, known_unit


class Format(Protocol):
    """A module that reads one format. It is given parsed JSON, or the text of a table."""

    def read(self, content: Any, context: ReadContext, /) -> ForeignRun:
        """Return the run that the content holds, or raise `Refusal`."""


class KnownFormat(Format, Protocol):
    def recognises(self, content: Any, /) -> bool: ...


_JSON_FORMATS: tuple[KnownFormat, ...] = (
    action_data,
    action_custom,
    pytest_benchmark,
    pyperf,
    google_benchmark,
    hyperfine,
    asv,
    nvbench,
    vllm_bench,
    flat_json,
)
_TABLE_FORMATS: tuple[KnownFormat, ...] = (mlx_benchmark, google_console, triton_table)
_WITHOUT_UNITS = (csv_table, flat_json, mlx_benchmark, triton_table)
_UNKNOWN_JSON = (
    "it is JSON of an unknown format, and not that of pytest-benchmark, Google Benchmark, "
    "nvbench, vllm bench, hyperfine, pyperf, asv or github-action-benchmark"
)


class ForeignFile:
    def __init__(self, path: Path, unit_name: str | None = None) -> None:
        self.path = path
        self._unit = None if unit_name is None else known_unit(unit_name)
        if unit_name is not None and self._unit is None:
            raise UsageError(
                f"--unit {quoted(unit_name)} is not a time (s, ms, us, ns), a rate (iter/sec, "
                "tokens/s) or a size (bytes, MiB)"
            )
        with self._named_in_refusals():
            self._format, self._content = _detect_format(read_text(path))
            if self._unit and self._format not in _WITHOUT_UNITS:
                raise Refusal("it names its own units, so leave --unit out")

    @property
    def holds_history(self) -> bool:
        return self._format in (action_data, csv_table)

    def history(self) -> ForeignHistory:
        with self._named_in_refusals():
            if self._format in (csv_table, triton_table):  # The refusal says what is lacking.
                history = csv_table.read_csv(self._content, self._unit)
            elif self._format is action_data:
                history = action_data.read_history(self._content)
            else:
                raise Refusal("it holds one run, and no history")
            if not any(history.suites.values()):
                raise nothing_measured(history.warnings)
        return history

    def run(self, directions: Directions, suite: str | None = None) -> ForeignRun:
        """Return the file's run. For a history, that is the newest run."""
        with self._named_in_refusals():
            if suite is not None and self._format is not action_data:
                raise Refusal("only a data.js has suites, so leave --suite out")
            context = ReadContext(self.path, directions, suite, self._unit)
            return _read(self._format, self._content, context)

    @contextmanager
    def _named_in_refusals(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            raise UsageError(f"cannot import {self.path}: {refusal}") from None


def read_run(text: str, context: ReadContext) -> ForeignRun:
    """Return the run that a text holds, in any of the formats, or raise `Refusal`."""
    return _read(*_detect_format(text), context)


def _read(file_format: Format, content: Any, context: ReadContext) -> ForeignRun:
    if _count_results(content) > MAX_CASES:  # Reading them all would take a minute.
        raise Refusal(TOO_MANY_CASES)
    run = file_format.read(content, context)
    if not run.benchmarks:
        raise nothing_measured(run.warnings)
    if len(run.benchmarks) > MAX_CASES:
        raise Refusal(TOO_MANY_CASES)
    require_a_value(run)
    return run


def _detect_format(text: str) -> tuple[Format, Any]:
    if not is_json(text):
        return next((one for one in _TABLE_FORMATS if one.recognises(text)), csv_table), text
    document = parse_json(text)
    if isinstance(document, dict) and str(document.get("format")).startswith("ci-bench/"):
        raise Refusal("it is ci-bench's own; record, compare and report take it as it is")
    for json_format in _JSON_FORMATS:
        if json_format.recognises(document):
            return json_format, document
    raise UnknownFormat(_UNKNOWN_JSON)


def _count_results(content: Any) -> int:
    """Count the results that a JSON document lists, without validating them."""
    if isinstance(content, dict):
        content = content.get("benchmarks", content.get("results"))
    return len(content) if isinstance(content, list | dict) else 0
