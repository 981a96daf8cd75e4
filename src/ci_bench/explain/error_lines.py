"""Finding the line of the project that an error points to."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ci_bench.git.repository import Repository
from ci_bench.model.comparison import Location, Row

_FRAME = re.compile(r'^[ |]*File "([^"\n]+)", line (\d{1,9})(?:, in (\S+))?$', re.MULTILINE)
_NOT_THE_PROJECTS = re.compile(r"^[/<]|^\.\./|(^|/)(site|dist)-packages/")


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    function: str


def project_frames(traceback: str) -> list[Frame]:
    """List the frames in the project's own files, which have relative paths. Innermost first."""
    return [
        Frame(file, int(line), function)
        for file, line, function in reversed(_FRAME.findall(traceback))
        if not _NOT_THE_PROJECTS.search(file)
    ]


def error_line(row: Row) -> Location | None:
    """Return where a row failed. Only a check knows the diff; elsewhere it is the last frame."""
    if row.error_location or not row.error:
        return row.error_location
    frames = project_frames(row.error.details)
    return Location(file=frames[0].file, line=frames[0].line) if frames else None


def with_error_lines(rows: Sequence[Row], repository: Repository, base: str) -> list[Row]:
    """Point each new error to the innermost frame that the change edits, if there is one."""
    edited = functools.cache(lambda file: repository.edited_lines(base, file))

    def located(row: Row) -> Row:
        for frame in project_frames(row.error.details) if row.error and row.newly_broken else ():
            if any(frame.line in lines for lines in edited(frame.file)):
                place = Location(file=frame.file, line=frame.line, changed=True)
                return row.model_copy(update={"error_location": place})
        return row

    return list(map(located, rows))
