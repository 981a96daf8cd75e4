"""The kinds of value that settings take."""

import re
import shlex
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ci_bench.worker.backends import require_known


class Table(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, alias_generator=lambda n: n.replace("_", "-")
    )


def _fraction(given: Any) -> Any:
    if isinstance(given, str):
        written = re.fullmatch(r"\s*(\d*\.?\d+)\s*(%?)\s*", given)
        given = written and float(written[1]) / (100 if written[2] else 1)
    # A bare 5 could mean 5% or 500%.
    if not isinstance(given, float) or not 0 < given < 1:
        raise ValueError('write a share between 0 and 100%, as "5%" or as 0.05')
    return given


def one_or_more(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def comma_separated(given: Any) -> Any:
    listed = one_or_more(given)
    if not isinstance(listed, list) or not all(isinstance(item, str) for item in listed):
        return given
    names = [name.strip() for item in listed for name in item.split(",") if name.strip()]
    if listed and not names:
        raise ValueError("it names nothing")
    return list(dict.fromkeys(names))


def _words(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    words = shlex.shlex(given, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.whitespace = "".join(set(filter(str.isspace, given)))  # Pasted text has no-break spaces.
    return list(words)


def _inside_project(path: str) -> str:
    if PurePosixPath(path).is_absolute():
        raise ValueError("it must be relative to the project, so that it applies to base too")
    return path


Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Share = Annotated[float, BeforeValidator(_fraction)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Backend = Annotated[str, AfterValidator(require_known)]
Folder = Annotated[Text, AfterValidator(_inside_project)]
Texts = Annotated[list[Text], BeforeValidator(one_or_more)]
Words = Annotated[list[Annotated[str, Field(pattern=r"^[^\x00]*$")]], BeforeValidator(_words)]
Backends = Annotated[list[Backend], BeforeValidator(comma_separated)]
