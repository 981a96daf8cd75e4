"""What `doctor --github` found, and its report."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ci_bench.errors import ExitStatus
from ci_bench.report.wording import counted, one_line, printable

State = Literal["ok", "note", "unknown", "PROBLEM"]

_WIDTH = 100


@dataclass(frozen=True)
class Finding:
    state: State
    subject: str
    text: str
    fix: str = ""


def status_of(findings: Sequence[Finding]) -> ExitStatus:
    states = {finding.state for finding in findings}
    if "PROBLEM" in states:
        return ExitStatus.INFRASTRUCTURE
    return ExitStatus.INCONCLUSIVE if "unknown" in states else ExitStatus.FINE


def render_findings(findings: Sequence[Finding]) -> str:
    width = max(len(finding.subject) for finding in findings)
    lines = [line for finding in findings for line in _lines(finding, width)]
    problems = sum(finding.state == "PROBLEM" for finding in findings)
    unknown = sum(finding.state == "unknown" for finding in findings)
    summary = f"Found {counted(problems, 'problem')}." if problems else "Found no problem."
    unchecked = f" {counted(unknown, 'thing')} could not be checked." if unknown else ""
    return printable("\n".join([*lines, "", summary + unchecked]))


def _lines(finding: Finding, width: int) -> Iterator[str]:
    start = f"{finding.state:<9}{finding.subject:<{width}}  "
    indent = " " * len(start)
    yield from textwrap.wrap(
        one_line(finding.text),
        _WIDTH,
        initial_indent=start,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    if finding.fix:  # It stays on one line, since it may hold something to paste.
        yield f"{indent}Fix: {one_line(finding.fix)}"
