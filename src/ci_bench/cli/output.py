"""Saving and printing what a command found. Its imports are late, so that --help is quick."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ci_bench.errors import CiBenchError

if TYPE_CHECKING:
    from ci_bench.model.comparison import Comparison
    from ci_bench.model.run import Run


def say(line: str) -> None:
    """Print one line on stderr, whatever users' text it holds."""
    from ci_bench.report.wording import one_line

    print(one_line(line), file=sys.stderr)


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}.")


def save_draft(result: "Comparison", output: Path | None) -> None:
    """Save a result that `deliver` will replace. That also reports any failure to write."""
    from ci_bench.model.files import serialise, write_whole

    if output and (output.is_file() or not output.exists()):  # A pipe cannot take it back.
        with contextlib.suppress(CiBenchError):
            write_whole(output, serialise(result))


def deliver(result: "Run | Comparison", output: Path | None) -> typer.Exit:
    """Save a result and print its report. The caller raises the exit that is returned."""
    from ci_bench.model.files import serialise, write_whole
    from ci_bench.report.sections import print_terminal
    from ci_bench.report.view import build_report

    try:
        if output:
            write_whole(output, serialise(result))
    finally:  # A full disk must not cost the verdict too.
        report = build_report([result])
        print_terminal(report, sys.stdout)
    return typer.Exit(report.status)
