"""`init`: write what is absent, and change nothing that is there."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.setup.init.account import account_of
from ci_bench.setup.init.action_reference import own_reference, parse_reference
from ci_bench.setup.init.findings import look_around
from ci_bench.setup.init.proposal import Proposal


def initialise(machines: Sequence[str], uses: str | None, default_branch: str | None) -> str:
    """Returns what to tell the user."""
    reference = own_reference() if uses is None else parse_reference(uses)
    proposal = Proposal(look_around(Path.cwd(), default_branch), reference, machines)
    files = proposal.files()
    new = {path: text for path, text in files.items() if text and not os.path.lexists(path)}
    _create(new)
    return account_of(proposal, list(new), [path for path in files if path not in new])


def _create(files: Mapping[Path, str]) -> None:
    for folder in (parent for path in files for parent in path.parents):
        if os.path.lexists(folder) and not folder.is_dir():
            raise UsageError(
                f"{folder} is in the way: init needs a folder there, and wrote nothing"
            )
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
