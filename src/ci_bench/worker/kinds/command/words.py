"""Which files a shell command names, as far as its text tells."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path


def words_of(command: str) -> list[str]:
    splitter = shlex.shlex(command, posix=True, punctuation_chars=True)
    splitter.whitespace_split = True
    try:
        return list(splitter)
    except ValueError:  # A quote is not closed, as in a here-document. The shell may not mind.
        return command.split()


def _named_paths(command: str, folder: Path) -> Iterator[Path]:
    """Yield each path that a word could stand for, if the command starts in `folder`."""
    words = words_of(command)
    for before, word in zip(["", *words], words, strict=False):
        if before == "cd":
            folder /= word
        elif before == "-m":
            module = word.replace(".", "/")
            for start in (folder, folder / "src"):
                yield from (start / f"{module}.py", start / module / "__main__.py")
        elif before not in (">", ">>"):
            yield Path(os.path.normpath(folder / word.rpartition("=")[2]))


def named_files(command: str, folder: Path) -> list[Path]:
    # Unlike a path's own method, this takes a word that is too long for a name.
    return list(dict.fromkeys(filter(os.path.isfile, _named_paths(command, folder))))
