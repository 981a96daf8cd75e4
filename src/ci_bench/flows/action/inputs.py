"""The Action's inputs. action.yml holds their defaults, and passes each in the environment."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.github.marker import check_key

_STAGES = ("both", "measure", "publish")
_OPTIONAL_FAILURES = ("regression", "error", "inconclusive")
_FLAGS_OF_THE_ACTION = ("--output", "--base", "--store")


@dataclass(frozen=True)
class Inputs:
    stage: str
    backends: str
    runner: str
    args: list[str]
    check_args: list[str]
    store: str
    results: Path | None
    key: str
    fail_on: frozenset[str]

    @classmethod
    def from_environment(cls) -> "Inputs":
        stage, results = _read("stage"), _read("results")
        if stage not in _STAGES:
            raise UsageError(f"input stage must be one of {', '.join(_STAGES)}, not {stage!r}")
        if stage == "publish" and not results:
            raise UsageError("stage publish needs the input results: the folder of the artifacts")
        if stage != "publish" and results:
            raise UsageError("input results is for stage publish; use the output of that name")
        if not _read("store"):
            raise UsageError("input store is empty: give branch:NAME or a folder")
        return cls(
            stage=stage,
            backends=_read("backends"),
            runner=_read("runner"),
            args=_arguments("args"),
            check_args=_arguments("check-args"),
            store=_read("store"),
            results=Path(results) if results else None,
            key=check_key(_read("key")),
            fail_on=_failures(),
        )


def variable_for(name: str) -> str:
    # Not INPUT_*: act sets those and GitHub does not, so tests under act would hide a missing one.
    return f"CI_BENCH_INPUT_{name.upper().replace('-', '_')}"


def _read(name: str) -> str:
    return os.environ.get(variable_for(name), "").strip()


def _arguments(name: str) -> list[str]:
    try:
        arguments = shlex.split(_read(name))
    except ValueError as error:
        raise UsageError(f"input {name} cannot be split into arguments: {error}") from error
    for argument in arguments:
        if (flag := argument.partition("=")[0]) in _FLAGS_OF_THE_ACTION:
            raise UsageError(f"input {name} cannot hold {flag}, which the Action sets itself")
    return arguments


def _failures() -> frozenset[str]:
    names = _read("fail-on").replace(",", " ").split()
    if names == ["never"]:
        return frozenset()
    if not names or not set(names) <= set(_OPTIONAL_FAILURES):
        raise UsageError(
            f"input fail-on must be never, or any of {', '.join(_OPTIONAL_FAILURES)}, "
            f"not {_read('fail-on')!r}"
        )
    return frozenset(names)
