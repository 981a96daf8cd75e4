"""Talking to the Actions runner: the log, step outputs and the job summary."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from ci_bench.errors import InfrastructureError

Level = Literal["notice", "warning", "error"]

SUMMARY_LIMIT_BYTES = 2**20


def has_summary() -> bool:
    return bool(os.environ.get("GITHUB_STEP_SUMMARY"))


def summary_room() -> int:
    """In bytes. GitHub drops the whole of a step's summary once it passes the limit."""
    path = Path(os.environ.get("GITHUB_STEP_SUMMARY") or os.devnull)
    return SUMMARY_LIMIT_BYTES - (path.stat().st_size if path.is_file() else 0)


def write_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def set_output(name: str, value: object) -> None:
    end = secrets.token_hex(16)
    _append("GITHUB_OUTPUT", f"{name}<<{end}\n{value}\n{end}\n")


def in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def announce(level: Level, message: str, file: str = "", line: int | None = None) -> None:
    """In Actions, the message also shows on the run's page, and on that line of the change."""
    if not in_actions():
        print(f"ci-bench: {message}", file=sys.stderr)
        return
    place = f",file={_escaped(file).replace(':', '%3A').replace(',', '%2C')}" if file else ""
    if file and line:
        place += f",line={line}"
    print(f"::{level} title=ci-bench{place}::{_escaped(message)}", flush=True)


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Keeps the runner from obeying `::` lines. Only for stdout: stderr is read out of step."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        # A command must start its line, and a killed process may have left one open.
        print(f"\n::{token}::", flush=True)


def _append(variable: str, text: str) -> None:
    path = os.environ.get(variable)
    if not path:
        return
    try:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InfrastructureError(f"cannot write {variable}, {path}: {error.strerror}") from error
