"""What takes the place of a file in the ids of a command's cases."""

import re

_PREFIX = "command:"


def command_file(name: str) -> str:
    return _PREFIX + re.sub(r"[^\w.+=-]+", "-", name)


def is_command(file: str) -> bool:
    return file.startswith(_PREFIX)
