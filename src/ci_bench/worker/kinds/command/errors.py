"""Describing a run that failed, from its exit status and the end of its output."""

import re
import signal

from ci_bench.worker.failures import MAX_MESSAGE, kind_in_words, shorten
from ci_bench.worker.protocol import Message

_SHELLS_SIGNAL_BASE = 128
_LINES_OF_EACH_STREAM = 60
_RANK = r"\[(?:rank|default)\d+\]: ?"
_RAISED = re.compile(rf"^(?:{_RANK})*\s*(?:[\w.]*(?:Error|Exception): +\S|what\(\): )")


def output_details(stdout: str, stderr: str) -> str:
    ends = (text.strip().splitlines()[-_LINES_OF_EACH_STREAM:] for text in (stdout, stderr))
    return shorten("\n".join(line for end in ends for line in end))


def describe_exit(exit_code: int, stdout: str, stderr: str, *, memory_ran_out: bool) -> Message:
    """`memory_ran_out` says whether the kernel has killed any process during the run."""
    # The shell gives the signal that ended its child as a status.
    number = -exit_code if exit_code < 0 else exit_code - _SHELLS_SIGNAL_BASE
    names = {int(known): known.name for known in signal.Signals}
    line = _telling_line(stderr) or _telling_line(stdout)
    if number in names:
        kind, how = "crash", f"was killed by {names[number]}"
    else:
        kind, how = "exception", f"exited with status {exit_code}"
    if memory_ran_out and (number == signal.SIGKILL or "SIGKILL" in stderr):
        kind, how = "oom", "ran out of memory, and the kernel killed it"
    return {
        "kind": kind_in_words(line) or kind,
        "message": f"the command {how}{': ' if line else ''}{line}"[:MAX_MESSAGE],
        "details": output_details(stdout, stderr),
    }


def _telling_line(output: str) -> str:
    """Choose the error that was raised, or else the last line with any word."""
    lines = [line for line in output.splitlines() if re.search(r"\w", line)]
    raised = list(filter(_RAISED.match, lines))
    # The first rank to fail takes the others with it, which then only report a lost peer.
    first_rank = next((found[0] for line in raised if (found := re.match(_RANK, line))), "")
    own = [line for line in raised if line.startswith(first_rank)]
    return (own or lines or [""])[-1].strip()
