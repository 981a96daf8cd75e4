"""Telling a child that works on unattended from one that waits for work."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from ci_bench.measure.pausing import leaves_a_child_working

PARENT = """
import subprocess, sys
child = subprocess.Popen(["sh", "-c", sys.argv[1]], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
print(child.stdout.readline(), flush=True)
sys.stdin.read()
child.kill()
"""


@pytest.mark.parametrize(
    ("script", "is_working"),
    [("echo; read job", False), ("echo; while :; do :; done", True), ("exit", True)],
)
def test_a_child_counts_if_it_runs_or_nobody_waited_for_it(script, is_working):
    command = [sys.executable, "-c", PARENT, script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        assert leaves_a_child_working(SimpleNamespace(pid=parent.pid)) == is_working
