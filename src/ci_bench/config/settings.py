"""The settings, as a file or a flag gives them."""

import difflib
import re
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ci_bench.backends.catalogue import require_known
from ci_bench.errors import UsageError


def _fraction(given: Any) -> Any:
    if isinstance(given, str):
        written = re.fullmatch(r"\s*(\d*\.?\d+)\s*(%?)\s*", given)
        given = written and float(written[1]) / (100 if written[2] else 1)
    # A bare 5 could mean 5% or 500%.
    if not isinstance(given, float) or not 0 < given < 1:
        raise ValueError('write a share between 0 and 100%, as "5%" or as 0.05')
    return given


def _one_or_more(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _comma_separated(given: Any) -> Any:
    listed = _one_or_more(given)
    if not isinstance(listed, list) or not all(isinstance(item, str) for item in listed):
        return given
    names = [name.strip() for item in listed for name in item.split(",") if name.strip()]
    if listed and not names:
        raise ValueError("it names nothing")
    return list(dict.fromkeys(names))


def _inside_project(path: str) -> str:
    if PurePosixPath(path).is_absolute():
        raise ValueError("it must be relative to the project, so that it applies to base too")
    return path


Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Share = Annotated[float, BeforeValidator(_fraction)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Backend = Annotated[str, AfterValidator(require_known)]
Folder = Annotated[Text, AfterValidator(_inside_project)]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, alias_generator=lambda n: n.replace("_", "-")
    )

    paths: Annotated[list[Text], BeforeValidator(_one_or_more)] = ["benchmarks"]
    backend: Annotated[list[Backend], BeforeValidator(_comma_separated)] = []
    tag: Annotated[list[Text], BeforeValidator(_comma_separated)] = []
    device_id: Annotated[int, Field(ge=0)] = 0
    runner: Text | None = None
    runners: Annotated[int, Field(ge=1)] = 1
    python: Text | None = None
    import_paths: Annotated[list[Folder], BeforeValidator(_one_or_more)] = [".", "src"]
    setup: Text | None = None
    timeout: Seconds = 300
    budget: Seconds = 1200
    fork_server: bool = True
    mode: Literal["auto", "paired", "stored"] = "auto"
    store: Text = ".ci-bench"
    threshold: Share = 0.02
    assumed_noise: Share = 0.10
    template: Text | None = None

    def with_flags(self, flags: Mapping[str, Any]) -> "Settings":
        """A flag that was given beats the file."""
        given = {name.replace("_", "-"): value for name, value in flags.items()}
        own = self.model_dump(by_alias=True, exclude_unset=True)
        return validate(own | given, lambda key: f"--{key}")


def validate(values: Mapping[str, Any], place: Callable[[str], str]) -> Settings:
    """`place` words where a key came from."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if first["type"] != "extra_forbidden":
            cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            raise UsageError(f"{place(key)} cannot be {values[key]!r:.80}: {cause}") from error
        keys = [str(field.alias) for field in Settings.model_fields.values()]
        near = difflib.get_close_matches(key.lower(), keys, n=1)
        hint = f"did you mean {near[0]}?" if near else f"the settings are {', '.join(keys)}"
        raise UsageError(f"{place(key)} is not a setting; {hint}") from error
