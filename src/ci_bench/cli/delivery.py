"""Saving and printing what a command found."""

import contextlib
import sys
from pathlib import Path

import typer

from ci_bench.errors import CiBenchError
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import serialise, write_whole
from ci_bench.model.run import Run
from ci_bench.report.sections import print_terminal
from ci_bench.report.view import build_report


def save_draft(result: Comparison, output: Path | None) -> None:
    """Save a result that `deliver` will replace. That also reports any failure to write."""
    if output and (output.is_file() or not output.exists()):  # A pipe cannot take it back.
        with contextlib.suppress(CiBenchError):
            write_whole(output, serialise(result))


def deliver(result: Run | Comparison, output: Path | None) -> typer.Exit:
    try:
        if output:
            write_whole(output, serialise(result))
    finally:  # A full disk must not cost the verdict too.
        report = build_report([result])
        print_terminal(report, sys.stdout)
    return typer.Exit(report.status)
