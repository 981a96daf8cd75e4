"""The commands that repeat a check for a few cases."""

import shlex
from collections import defaultdict
from collections.abc import Iterable

from ci_bench.report.merge import SourcedRow
from ci_bench.report.wording import is_printable

_LONGEST_COMMAND = 4000


def reproduce_commands(rows: Iterable[SourcedRow]) -> list[str]:
    """One for each backend. A command that could not be shown exactly is left out."""
    cases: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for one in rows:
        if one.source.command and one.row.case.framework != "imported":
            cases[(*one.source.command, "--backend", one.row.backend)][one.row.case.id] = None
    commands = (
        shlex.join([*start, *(word for case_id in ids for word in ("-k", case_id))])
        for start, ids in cases.items()
    )
    return [one for one in commands if len(one) <= _LONGEST_COMMAND and is_printable(one)]
