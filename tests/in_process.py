"""The command inside the test's own process, which saves its start. Its workers are real."""

import contextlib
import io
import os
import signal
import sys
import tempfile
from unittest import mock

import pytest

from ci_bench.cli.main import main
from tests.scratch_project import Outcome


def run_in_process(project, *args, cwd=None):
    """For a command that saves no result."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        mock.patch.dict(os.environ, project.env, clear=True),
        mock.patch.object(tempfile, "tempdir", str(project.temporary)),
        mock.patch.object(sys, "argv", ["ci-bench", *map(str, args)]),
        mock.patch.object(signal, "signal"),
        contextlib.chdir(cwd or project.root),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    assert "Traceback" not in stderr.getvalue(), stderr.getvalue()
    return Outcome(ended.value.code, stdout.getvalue(), stderr.getvalue(), file=None)
