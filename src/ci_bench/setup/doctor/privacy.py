"""Taking out of a message what should not reach a public bug report."""

import contextlib
import getpass
import os
import re
from pathlib import Path

from ci_bench.git.command import without_credentials

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|KEY", re.IGNORECASE)
_SHORTEST_SECRET = 8


def without_private_details(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, "<secret>")
    text = without_credentials(text)
    with contextlib.suppress(RuntimeError):  # A container's user may have no home.
        for home in {Path.home(), Path.home().resolve()} - {Path("/")}:
            text = re.sub(rf"{re.escape(str(home))}(?![\w-])", "~", text)
    with contextlib.suppress(KeyError, OSError):  # Or no name.
        # Only within a path: a user may well be called runner, or cuda.
        user = re.compile(rf"(?<![^\W_]){re.escape(getpass.getuser())}(?![^\W_])")
        text = re.sub(r"\S*/\S*", lambda path: user.sub("<user>", path[0]), text)
    return text
