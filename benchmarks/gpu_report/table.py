"""The table with which the report ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

_RESULTS = {True: "met", False: "MISSED", None: ""}


@dataclass(frozen=True)
class Line:
    subject: str
    found: str
    target: str = ""
    met: bool | None = None
    """None for a line that has no target."""
    depends_on_timing: bool = True

    def in_the_short_form(self) -> "Line":
        """That form is too brief, and a shared machine too noisy, for times to have targets."""
        return replace(self, target="", met=None) if self.depends_on_timing else self


def render(lines: Sequence[Line]) -> str:
    """Return Markdown whose columns also line up in a terminal."""
    rows = [["Check", "Target", "Found", "Result"]]
    for line in lines:
        cells = line.subject, line.target, line.found, _RESULTS[line.met]
        rows.append([" ".join(cell.split()).replace("|", r"\|") for cell in cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
