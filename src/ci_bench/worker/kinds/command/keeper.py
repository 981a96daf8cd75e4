"""Runs one command, and sees to it that none of its processes outlives the run.

Launchers such as torchrun give each rank a session of its own, which a signal to a worker's group
does not reach. So this program stays outside that group, and ends everything below itself once the
command has exited, has passed a limit, or the worker has gone.

A child's peak memory starts at its parent's size, so this file is run by its path and imports
little. Its arguments are the command, the run's folder, and the limits on time and output.
"""

# ruff: noqa: PTH107, PTH118, PTH123, PTH208

import os
import select
import signal
import sys
import time
from _thread import start_new_thread

STDOUT, STDERR, ENDING, RUNNING = "stdout", "stderr", "ending", "running"
"""The files in a run's folder. The last exists for as long as any process of the run may."""
EXITED, TIMED_OUT, PRINTED_TOO_MUCH = "exited", "timed-out", "printed-too-much"

_MARK = "CI_BENCH_RUN"
_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 1.0
"""Launchers of containers and of remote ranks need this long to pass SIGTERM on."""
_KILLING_SECONDS = 30.0
"""A process that is stuck in a driver may never die."""


def keep(command: str, folder: str, timeout: float, most_bytes: int) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Orphans stay below us.
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    outputs = [os.open(os.path.join(folder, name), flags, 0o600) for name in (STDOUT, STDERR)]
    causes: list[str] = []

    def watch() -> None:
        # The worker never writes, so its pipe becomes readable only when it has gone.
        while not select.select([0], [], [], min(timeout, 0.25))[0]:
            if time.perf_counter() - started > timeout:
                causes.append(TIMED_OUT)
            elif any(os.fstat(output).st_size > most_bytes for output in outputs):
                causes.append(PRINTED_TOO_MUCH)
            if causes:
                break
        _end_descendants(folder)

    started = time.perf_counter()
    if (shell := os.fork()) == 0:
        _become(command, folder, outputs)
    start_new_thread(watch, ())
    while (ended := os.wait4(-1, 0))[0] != shell:
        pass  # That was an orphan. A script that waits for it to go would wait for ever.
    seconds, cause = time.perf_counter() - started, causes[0] if causes else EXITED
    _end_descendants(folder)
    peak_bytes = ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(os.path.join(folder, ENDING), "w") as file:
        print(cause, os.waitstatus_to_exitcode(ended[1]), seconds, peak_bytes, file=file)
    os.remove(os.path.join(folder, RUNNING))


def _become(command: str, folder: str, outputs: list[int]) -> None:
    try:
        os.setsid()  # A script that signals its own group must not hit the keeper.
        for number, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), *outputs]):
            os.dup2(descriptor, number)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execve("/bin/sh", ["sh", "-c", command], os.environ | {_MARK: folder})
    except OSError as error:
        print(f"cannot start the shell: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        os._exit(126)


def _end_descendants(folder: str) -> None:
    started, warned = time.monotonic(), set[int]()
    while (left := _descendants(folder)) and time.monotonic() - started < _KILLING_SECONDS:
        is_late = time.monotonic() - started > _GRACE_SECONDS
        for pid in left if is_late else left - warned:
            try:  # noqa: SIM105
                os.kill(pid, signal.SIGKILL if is_late else signal.SIGTERM)
            except OSError:
                pass
        warned |= left
        time.sleep(0.01)


def _descendants(folder: str) -> set[int]:
    parents = _parents_in_proc() if sys.platform == "linux" else _parents_by_ps(folder)
    found, below = set[int](), {os.getpid()}
    while below := {pid for pid, parent in parents.items() if parent in below} - found:
        found |= below
    return found


def _parents_in_proc() -> dict[int, int]:
    """Map each living process to its parent."""
    parents = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                state, parent, *others = file.read().rpartition(b")")[2].split()
        except (OSError, ValueError):
            continue
        # A process whose first thread has ended reads as a zombie, though its others may run.
        if state != b"Z" or int(others[15]) > 1:
            parents[int(name)] = int(parent)
    return parents


def _parents_by_ps(folder: str) -> dict[int, int]:
    """Do the same on a Mac. There orphans go to launchd, so their environment must tell."""
    import subprocess

    words = ["/bin/ps", "axeww", "-o", "pid=,ppid=,stat=,command="]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as ps:
        rows = [line.split(maxsplit=3) for line in ps.communicate()[0].splitlines()]
    mark = os.fsencode(f"{_MARK}={folder}")
    return {
        int(row[0]): os.getpid() if mark in row[3] else int(row[1])
        for row in rows
        if len(row) == 4 and row[0].isdigit() and int(row[0]) != ps.pid and b"Z" not in row[2]
    }


if __name__ == "__main__":
    keep(sys.argv[1], sys.argv[2], float(sys.argv[3]), int(sys.argv[4]))
    os._exit(0)
