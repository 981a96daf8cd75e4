"""The command in a fork of a process that has imported it, which saves most of a second each time.

The fork is a real process, with its own folder, environment and streams.
"""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

from ci_bench.cli.main import main

_READ_AT_START = ("PYTHON", "LD_", "DYLD_", "LANG", "LC_")
_FIRST_ENVIRONMENT = dict(os.environ)
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "ci_bench.check.check", "ci_bench.cli.output"])


def can_fork(environment):
    """Tell whether a fork would behave as a new interpreter with these variables does."""
    # Only the workers' hash seed matters, and they read it as they start.
    changed = {name for name, _ in environment.items() ^ _FIRST_ENVIRONMENT.items()}
    return sys.platform == "linux" and not any(
        name.startswith(_READ_AT_START) for name in changed - {"PYTHONHASHSEED"}
    )


def run_forked(args, folder, environment, timeout):
    """Return the exit status, and what was written to stdout and stderr."""
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = _FORKS.Process(target=_become_command, args=(args, folder, environment, streams))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise TimeoutError(args)
        return process.exitcode, *(one.read_text(encoding="utf-8") for one in streams)


def _become_command(args, folder, environment, streams):
    for descriptor, file in enumerate(streams, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, tempfile.tempdir = ["ci-bench", *args], None
    main()
