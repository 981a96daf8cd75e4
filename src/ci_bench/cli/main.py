"""The `ci-bench` command, and the one place where errors become exit statuses."""

import contextlib
import gc
import io
import os
import signal
import sys
from types import FrameType
from typing import Annotated, NoReturn, TextIO

import typer

from ci_bench import __version__
from ci_bench.cli import importing, measuring, results, setup
from ci_bench.errors import CiBenchError, ExitStatus

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
# --help lists them in this order, which is that in which a newcomer needs them.
app.command()(setup.init)
app.command()(measuring.check)
app.command()(measuring.run)
app.command()(setup.doctor)
app.command()(results.report)
app.command()(results.compare)
app.command("import")(importing.import_file)
app.command()(results.history)
app.command()(results.dashboard)
app.command()(measuring.bisect)
app.command()(results.record)
app.command()(results.publish)
app.command()(results.prune)
app.command(hidden=True)(results.action)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"ci-bench {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Catch slowdowns and backend errors of torch and MLX projects.

    Exit status: 0 fine; 1 a regression or a new error; 2 wrong usage, settings or input;
    3 infrastructure; 4 inconclusive.
    """


def collect_garbage_seldom() -> None:
    """Large results are a million objects with no cycle, which Python would search repeatedly."""
    gc.set_threshold(500_000)


def main() -> NoReturn:
    collect_garbage_seldom()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, _leave_tidily)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A runner that starts as a service often has an ASCII locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="ci-bench", standalone_mode=False)
        _flush(sys.stdout)
    except CiBenchError as error:
        _fail(str(error), error.status)
    except typer.TyperException as error:
        _fail(error.format_message(), ExitStatus.USAGE)
    except OSError as error:
        _fail(str(error), ExitStatus.INFRASTRUCTURE)
    except Exception:
        # Python's own status for this, 1, would read as a regression.
        sys.excepthook(*sys.exc_info())
        _fail("this is a bug in ci-bench; please report it", ExitStatus.INFRASTRUCTURE)
    sys.exit(status or 0)


def _leave_tidily(number: int, frame: FrameType | None) -> NoReturn:
    sys.exit(128 + number)


def _fail(message: str, status: ExitStatus) -> NoReturn:
    # The streams may be on the full disk too, and then the status is all that can tell.
    with contextlib.suppress(OSError):
        _flush(sys.stdout)
    with contextlib.suppress(OSError):
        try:
            print(f"ci-bench: {' '.join(message.splitlines())}", file=sys.stderr)
        finally:
            _flush(sys.stderr)
    sys.exit(status)


def _flush(stream: TextIO | None) -> None:
    """Write what is left, or drop it. Python would try again as it ends, and exit with 120."""
    if stream is None:  # The command was started with it closed.
        return
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise
