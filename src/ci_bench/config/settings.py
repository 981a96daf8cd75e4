"""The settings, as a file or a flag gives them."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from ci_bench.config.github_settings import GitHubSettings, Machine
from ci_bench.config.values import (
    Backends,
    Folder,
    Seconds,
    Share,
    Table,
    Text,
    Texts,
    Words,
    comma_separated,
    one_or_more,
)
from ci_bench.errors import UsageError


class Settings(Table):
    paths: Texts = ["benchmarks"]
    exclude: Texts = []
    pytest_args: Words = []
    backend: Backends = []
    tag: Annotated[list[Text], BeforeValidator(comma_separated)] = []
    device_id: Annotated[int, Field(ge=0)] = 0
    runner: Text | None = None
    runners: Annotated[int, Field(ge=1)] = 1
    python: Text | None = None
    import_paths: Annotated[list[Folder], BeforeValidator(one_or_more)] = [".", "src"]
    setup: Text | None = None
    timeout: Seconds = 300
    budget: Seconds = 1200
    fork_server: bool = True
    mode: Literal["auto", "paired", "stored"] = "auto"
    store: Text = ".ci-bench"
    threshold: Share = 0.02
    memory_threshold: Share = 0.10
    first_call_threshold: Share = 0.25
    assumed_noise: Share = 0.10
    ignore_output: Texts = []
    explain: Annotated[int, Field(ge=0)] = 3
    traces: Text | None = None
    template: Text | None = None
    github: GitHubSettings = GitHubSettings()

    def with_flags(self, flags: Mapping[str, Any]) -> "Settings":
        """A flag that was given beats the file."""
        given = {name.replace("_", "-"): value for name, value in flags.items()}
        own = self.model_dump(by_alias=True, exclude_unset=True)
        return validate(own | given, lambda key: f"--{key}")


_TABLES_BY_DEPTH: dict[int, type[Table]] = {1: Settings, 2: GitHubSettings}


def validate(values: Mapping[str, Any], place: Callable[[str], str]) -> Settings:
    """`place` words where a key came from."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        path = _keys_to(first["loc"], values)
        where = place(".".join(path))
        if first["type"] == "missing":
            raise UsageError(f"{where} needs {first['loc'][-1]}") from error
        if first["type"] != "extra_forbidden":
            cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            cause = "it should be a table" if first["type"] == "model_type" else cause
            given = values[path[0]] if len(path) == 1 else first["input"]
            raise UsageError(f"{where} cannot be {given!r:.80}: {cause}") from error
        table = _TABLES_BY_DEPTH.get(len(path), Machine)
        keys = [str(field.alias) for field in table.model_fields.values()]
        near = difflib.get_close_matches(path[-1].lower(), keys, n=1)
        hint = f"did you mean {near[0]}?" if near else f"the settings are {', '.join(keys)}"
        raise UsageError(f"{where} is not a setting; {hint}") from error


def _keys_to(location: Sequence[str | int], values: Any) -> list[str]:
    """The part of pydantic's location that the user wrote as keys."""
    keys = []
    for key in location:
        if not isinstance(values, Mapping) or key not in values:
            break
        keys.append(str(key))
        values = values[key]
    return keys
