"""Exit statuses, and the expected failures that carry them."""

import errno
from enum import IntEnum


class ExitStatus(IntEnum):
    """Where several apply, the lowest non-zero one wins."""

    FINE = 0
    REGRESSION = 1
    USAGE = 2
    INFRASTRUCTURE = 3
    INCONCLUSIVE = 4


class CiBenchError(Exception):
    """A failure that the user can act on. Its message is one line and names the cause."""

    status = ExitStatus.INFRASTRUCTURE


class UsageError(CiBenchError):
    """A wrong flag, setting, ref or input file."""

    status = ExitStatus.USAGE


class InfrastructureError(CiBenchError):
    """Git, GitHub or the machine let us down."""

    status = ExitStatus.INFRASTRUCTURE


_WRONG_PATH = {
    *(errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.ELOOP),
    *(errno.EACCES, errno.EPERM, errno.EROFS, errno.EINVAL, errno.ENXIO),
}


def write_error(what: str, error: OSError) -> CiBenchError:
    """Blame the user for a path that cannot be written, and the machine for a full or bad disk."""
    kind = UsageError if error.errno in _WRONG_PATH else InfrastructureError
    return kind(f"{what}: {error.strerror}")
