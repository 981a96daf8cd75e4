"""Exit statuses, and the expected failures that carry them."""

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
