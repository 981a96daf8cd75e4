"""Which definition of a command runs, where a change edits the settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ci_bench.config.settings import Command


@dataclass(frozen=True)
class ChosenCommand:
    command: Command
    """Base's definition if there is one, so that a change cannot loosen its own check."""
    change: Literal["added", "edited", "removed"] | None = None
    edited: Command | None = None
    """Head's definition, which is used only if base's no longer runs on head."""


def as_they_are(commands: Sequence[Command]) -> list[ChosenCommand]:
    return list(map(ChosenCommand, commands))


def chosen_between(base: Sequence[Command], head: Sequence[Command]) -> list[ChosenCommand]:
    on_head = {command.file: command for command in head}
    chosen = []
    for old in base:
        if (new := on_head.pop(old.file, None)) == old:
            chosen.append(ChosenCommand(old))
        else:
            chosen.append(ChosenCommand(old, "edited" if new else "removed", new))
    return chosen + [ChosenCommand(new, "added") for new in on_head.values()]
