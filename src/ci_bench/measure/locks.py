"""Locks on devices and cached builds, by `flock`, which the kernel frees when its holder dies.

The lock files lie in a folder that anyone can write to, so nothing in it is trusted.
"""

import contextlib
import errno
import fcntl
import getpass
import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from ci_bench.measure.progress import Progress
from ci_bench.worker.devices.device import describe_identity


def try_to_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_lock(descriptor: int, progress: Progress, holder: str) -> None:
    if not try_to_lock(descriptor):
        progress.announce(f"waiting for {holder}")
        fcntl.flock(descriptor, fcntl.LOCK_EX)


_DEFAULT_FOLDER = "/tmp"
"""The environment's temporary folder would not do: it differs between users and between jobs."""
_POLL_SECONDS = 0.2
_HOLDER_BYTES = 200


def lock_folder() -> Path:
    return Path(os.environ.get("CI_BENCH_LOCK_DIR") or _DEFAULT_FOLDER)


@contextlib.contextmanager
def device_lock(identity: str, progress: Progress) -> Iterator[None]:
    """Hold a device's lock, however long the wait. Raise OSError if the folder cannot be used."""
    name = f"ci-bench-{re.sub(r'[^A-Za-z0-9-]', '_', identity)}.lock"
    announced = None
    while True:
        # Opened anew each time, in case a cleaner of temporary files has removed it.
        descriptor = _open_lock_file(lock_folder(), name)
        try:
            if try_to_lock(descriptor):
                _sign(descriptor, _this_process())
                try:
                    yield
                finally:
                    _sign(descriptor, "")
                return
            holder = os.pread(descriptor, _HOLDER_BYTES, 0).decode(errors="replace")
        finally:
            os.close(descriptor)
        if holder != announced:
            announced, device = holder, describe_identity(identity)
            progress.announce(f"waiting for {holder or 'another job'}, which is timing on {device}")
        progress.still_waiting()
        with progress.phase("waiting for the device"):
            time.sleep(_POLL_SECONDS)


def _open_lock_file(folder: Path, name: str) -> int:
    # Others must be able to open what is made here from its first moment, which rules chmod out.
    umask = os.umask(0)
    try:
        folder_descriptor = _open_folder(folder)
        try:
            descriptor = _open_or_create(name, folder_descriptor)
        finally:
            os.close(folder_descriptor)
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise OSError(errno.ELOOP, f"{name} is a symbolic link") from error
        raise
    finally:
        os.umask(umask)
    found = os.fstat(descriptor)
    if not stat.S_ISREG(found.st_mode) or found.st_nlink > 1:
        os.close(descriptor)
        raise OSError(errno.EINVAL, f"{name} is not a plain file")
    return descriptor


def _open_folder(folder: Path) -> int:
    with contextlib.suppress(FileExistsError):
        folder.mkdir(mode=0o1777)
    # A link is followed only where no stranger can have put it, as /tmp on a Mac.
    shared = folder.parent.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if shared and folder.is_symlink():
        raise OSError(errno.EINVAL, "it is a symbolic link in a shared folder")
    return os.open(folder, os.O_RDONLY | os.O_DIRECTORY | (os.O_NOFOLLOW if shared else 0))


def _open_or_create(name: str, folder: int) -> int:
    careful = os.O_NOFOLLOW | os.O_NONBLOCK  # A named pipe would block.
    # Two steps, since Linux refuses O_CREAT on another user's file in a folder such as /tmp.
    with contextlib.suppress(FileExistsError):
        return os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
    try:
        return os.open(name, os.O_RDWR | careful, dir_fd=folder)
    except PermissionError:
        return os.open(name, os.O_RDONLY | careful, dir_fd=folder)  # Enough to lock it.


def _sign(descriptor: int, holder: str) -> None:
    with contextlib.suppress(OSError):  # Read-only, or the disk is full: it locks all the same.
        os.ftruncate(descriptor, 0)
        os.pwrite(descriptor, holder.encode(errors="replace"), 0)


def _this_process() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        user = f"user {os.getuid()}"
    run = os.environ.get("GITHUB_RUN_ID")
    return f"process {os.getpid()} of {user}" + (f" (workflow run {run})" if run else "")
