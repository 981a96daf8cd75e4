"""Defines the settings, and validates what a file or a flag gives for them."""

import difflib
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from ci_bench.errors import UsageError
from ci_bench.worker.backends import CPU_BACKENDS, require_known
from ci_bench.worker.kinds.command.name import command_file


class SettingsTable(BaseModel):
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


def _at_most(limit: int) -> BeforeValidator:
    """Check the limit first, or a number that no float can hold would be called no number."""

    def check(given: Any) -> Any:
        if isinstance(given, int | float) and given > limit:
            raise ValueError(f"the limit is {limit:,}")
        return given

    return BeforeValidator(check)


_MOST_SECONDS = 10**10
"""This is 300 years, so that a row of nines can still stand for no limit."""
_LARGEST_COUNT = 10**6

Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Share = Annotated[float, BeforeValidator(_fraction)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False), _at_most(_MOST_SECONDS)]
Count = Annotated[int, Field(ge=0), _at_most(_LARGEST_COUNT)]
Backend = Annotated[str, AfterValidator(require_known)]
Folder = Annotated[Text, AfterValidator(_inside_project)]
Texts = Annotated[list[Text], BeforeValidator(one_or_more)]
Words = Annotated[list[Annotated[str, Field(pattern=r"^[^\x00]*$")]], BeforeValidator(_words)]
Backends = Annotated[list[Backend], BeforeValidator(comma_separated)]


RUNNER_NAME = r"[A-Za-z0-9_.-]{1,64}"
"""The runner names that are safe in the name of a job and of an artifact."""
MOST_SHARDS = 64


def _runner_name(name: str) -> str:
    if not re.fullmatch(RUNNER_NAME, name):
        raise ValueError("a runner's name is 1 to 64 letters, digits, '.', '_' or '-'")
    return name


def _web_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s<>#?]+", url):
        raise ValueError("write an address such as https://OWNER.github.io/NAME/")
    return url


def is_self_hosted(labels: Sequence[str]) -> bool:
    """Tell whether a job's labels name anything but one of GitHub's standard images."""
    return not all(re.match(r"(ubuntu|macos)-(latest|slim|\d)", label) for label in labels)


class Machine(SettingsTable):
    labels: Annotated[Texts, Field(min_length=1)]
    backend: Annotated[Backends, Field(min_length=1)]
    shards: Annotated[int, Field(ge=1, le=MOST_SHARDS)] = 1
    device_id: Count | None = None
    container: Text | None = None
    container_options: Text | None = None

    @model_validator(mode="after")
    def _has_a_container_for_its_options(self) -> "Machine":
        if self.container_options and not self.container:
            raise ValueError("container-options needs container, the name of an image")
        return self

    @property
    def is_self_hosted(self) -> bool:
        return is_self_hosted(self.labels)

    @property
    def job_container(self) -> dict[str, str] | str:
        """The value of a job's `container:`. With an empty one, the job runs on the machine."""
        options = {"options": self.container_options} if self.container_options else {}
        return {"image": self.container, **options} if self.container else ""


Fleet = dict[Annotated[str, AfterValidator(_runner_name)], Machine]

HOSTED_IMAGE = "ubuntu-24.04"
"""It is pinned, since a newer image brings another Python and other hardware."""
STANDARD_MACHINES = {
    "hosted": ("hosted", Machine(labels=[HOSTED_IMAGE], backend=list(CPU_BACKENDS))),
    "cuda": ("cuda-box", Machine(labels=["self-hosted", "cuda"], backend=["cpu", "cuda"])),
    "mac": ("mac", Machine(labels=["self-hosted", "macOS"], backend=["mps", "mlx_gpu"])),
}
"""The runner's name and the machine for each value of `init --fleet`."""


class GitHubSettings(SettingsTable):
    fleet: Annotated[Fleet, Field(min_length=1)] = {
        name: machine for kind, (name, machine) in STANDARD_MACHINES.items() if kind != "hosted"
    }
    deadline: Annotated[float, Field(ge=0, allow_inf_nan=False), _at_most(_MOST_SECONDS)] = 600
    accept_label: Text = "accept-slowdown"
    only_label: Text | None = None
    only_paths: Texts = []
    drafts: bool = True
    dashboard_url: Annotated[str, AfterValidator(_web_address)] | None = None
    tracking_issue: bool = False

    @property
    def names_its_fleet(self) -> bool:
        return "fleet" in self.model_fields_set

    @property
    def can_leave_out(self) -> bool:
        """Whether some pull requests are not to be measured."""
        return bool(self.only_label or self.only_paths or not self.drafts)


def _number_pattern(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groupindex
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"it is no regular expression: {error}") from error
    if "value" not in groups:
        raise ValueError(r"it needs a group for the number, such as (?P<value>[\d.]+)")
    if others := groups.keys() - {"name", "value", "unit"}:
        raise ValueError(f"its groups can be name, value and unit, but not {min(others)}")
    return pattern


LONGEST_COMMAND_NAME = 100


class Command(SettingsTable):
    name: Annotated[Text, Field(max_length=LONGEST_COMMAND_NAME)]
    run: Annotated[Text, Field(max_length=20_000)]
    backend: Backend = "cpu"
    results: Texts = []
    pattern: Annotated[Text, AfterValidator(_number_pattern)] | None = None
    unit: Text | None = None

    @property
    def file(self) -> str:
        return command_file(self.name)


def _list_of_tables(given: Any) -> Any:
    if not isinstance(given, list):
        raise ValueError("write each command under a heading with two brackets, as in [[command]]")
    return given


def _distinct(commands: list[Command]) -> list[Command]:
    files = [command.file for command in commands]
    if twins := [command.name for command in commands if files.count(command.file) > 1]:
        raise ValueError(f"two commands have the name {twins[0]}, apart from any punctuation")
    return commands


class Settings(SettingsTable):
    paths: Texts = ["benchmarks"]
    command: Annotated[
        list[Command], BeforeValidator(_list_of_tables), AfterValidator(_distinct)
    ] = []
    exclude: Texts = []
    pytest_args: Words = []
    backend: Backends = []
    tag: Annotated[list[Text], BeforeValidator(comma_separated)] = []
    device_id: Count = 0
    runner: Text | None = None
    runners: Annotated[int, Field(ge=1), _at_most(_LARGEST_COUNT)] = 1
    python: Text | None = None
    import_paths: Annotated[list[Folder], BeforeValidator(one_or_more)] = [".", "src"]
    setup: Text | None = None
    timeout: Seconds = 300
    budget: Seconds = 1200
    fork_server: bool = True
    mode: Literal["auto", "paired", "stored"] = "auto"
    all: bool = False
    store: Text = ".ci-bench"
    clock: Literal["both", "wall", "device"] = "both"
    l2: Literal["cold", "warm"] = "cold"
    threshold: Share = 0.02
    memory_threshold: Share = 0.10
    first_call_threshold: Share = 0.25
    assumed_noise: Share = 0.10
    ignore_output: Texts = []
    explain: Count = 3
    traces: Text | None = None
    template: Text | None = None
    github: GitHubSettings = GitHubSettings()

    @property
    def names_a_device(self) -> bool:
        return "device_id" in self.model_fields_set

    def with_flags(self, flags: Mapping[str, Any]) -> "Settings":
        """Return these settings with the flags that were given in place of the file's values."""
        given = {name.replace("_", "-"): value for name, value in flags.items()}
        own = self.model_dump(by_alias=True, exclude_unset=True)
        return validate(own | given, lambda key: f"--{key}")


_TABLES_BY_DEPTH: dict[int, type[SettingsTable]] = {1: Settings, 2: GitHubSettings}


def validate(values: Mapping[str, Any], place: Callable[[str], str]) -> Settings:
    """Validate settings. `place` turns a key into the file or flag that an error names."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        path = _keys_to(first["loc"], values)
        where = place(".".join(path))
        if first["type"] == "missing":
            raise UsageError(f"{where} needs {first['loc'][-1]}") from error
        if first["type"] != "extra_forbidden":
            given = values[path[0]] if len(path) == 1 else first["input"]
            raise UsageError(f"{where} cannot be {_shown(given)}: {_cause(first)}") from error
        is_in_a_command = len(path) > 1 and path[0] == "command"
        table = Command if is_in_a_command else _TABLES_BY_DEPTH.get(len(path), Machine)
        keys = [str(field.alias) for field in table.model_fields.values()]
        near = difflib.get_close_matches(path[-1].lower(), keys, n=1)
        hint = f"did you mean {near[0]}?" if near else f"the settings are {', '.join(keys)}"
        raise UsageError(f"{where} is not a setting; {hint}") from error


def _shown(given: Any) -> str:
    try:
        text = repr(given)
    except ValueError:  # Python refuses to write an integer of thousands of digits.
        return "a number of thousands of digits"
    return text if len(text) <= 80 else f"{text[:77]}..."


def _cause(error: ErrorDetails) -> str:
    if error["type"] == "value_error":  # One of our validators raised it.
        return str(error["ctx"]["error"])
    if error["type"] == "model_type":
        return "it should be a table"
    return error["msg"].replace("Input should", "it should")


def _keys_to(location: Sequence[str | int], values: Any) -> list[str]:
    """Return the part of pydantic's error location that the user wrote as keys."""
    keys = []
    for key in location:
        if isinstance(key, int) and isinstance(values, list) and isinstance(values[key], Mapping):
            values = values[key]  # One of several tables under one heading.
            continue
        if not isinstance(values, Mapping) or key not in values:
            break
        keys.append(str(key))
        values = values[key]
    return keys
