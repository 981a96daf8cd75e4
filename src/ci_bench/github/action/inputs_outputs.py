"""Reading the Action's inputs, and setting its outputs from a report.

action.yml holds the inputs' defaults, and passes each input in an environment variable.
"""

import json
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.github.destination import check_key
from ci_bench.github.job import Job, new_folder, set_output
from ci_bench.model.files import write_whole
from ci_bench.report.exports import render_csv, render_json
from ci_bench.report.html_page import render_html
from ci_bench.report.view import Report

_STAGES = ("both", "plan", "measure", "watch", "publish", "bisect", "dashboard")
_FAIL_ON_CHOICES = ("regression", "error", "inconclusive", "unjudged")
_RESERVED_FLAGS = ("--output", "--base", "--store")
_STAGES_WITH_INPUT = {
    "import": ("measure", "both"),
    "machine": ("measure",),
    "install": ("measure", "both", "bisect"),
}
SWEEP_INPUTS = ("base", "suite", "size", "filter", "params", "backends", "runners", "device-id")
"""The inputs of `workflow_dispatch` that the input `sweep` passes on."""


@dataclass(frozen=True)
class Inputs:
    stage: str
    machine: str
    install: str
    backends: list[str]
    runner: str
    device_id: str
    base: str
    suite: str
    size: str
    filter: str
    params: list[str]
    args: list[str]
    check_args: list[str]
    imported: list[str]
    store: str
    results: Path | None
    pull_request: int | None
    key: str
    fail_on: frozenset[str]
    working_directory: Path

    @classmethod
    def from_environment(cls) -> "Inputs":
        stage, results, number = _read("stage"), _read("results"), _read("pull-request")
        if stage not in _STAGES:
            raise UsageError(f"input stage must be one of {', '.join(_STAGES)}, not {stage!r}")
        if stage != "publish" and results:
            raise UsageError("input results is for stage publish; use the output of that name")
        for name, stages in _STAGES_WITH_INPUT.items():
            if _read(name) and stage not in stages:
                raise UsageError(f"input {name} is for stage {' or '.join(stages)}, not {stage}")
        if not _read("store"):
            raise UsageError("input store is empty: give branch:NAME or a folder")
        if not re.fullmatch(r"(#?[1-9][0-9]{0,9})?", number):
            raise UsageError(f"input pull-request must be a number, not {number!r}")
        return cls(
            stage=stage,
            machine=_read("machine"),
            install=_read("install"),
            backends=_split_names(_read("backends")),
            runner=_read("runner"),
            device_id=_read("device-id"),
            base=_read("base"),
            suite=_read("suite"),
            size=_read("size"),
            filter=_read("filter"),
            params=_read_words("params"),
            args=_read_arguments("args"),
            check_args=_read_arguments("check-args"),
            imported=_read_arguments("import"),
            store=_read("store"),
            results=Path(results) if results else None,
            pull_request=int(number.lstrip("#")) if number else None,
            key=check_key(_read("key")),
            fail_on=_read_fail_on(),
            working_directory=Path(_read("working-directory")),
        )

    @property
    def runners(self) -> list[str]:
        """The input `runner` as a list, which is how it chooses among the fleet."""
        return _split_names(self.runner)

    @property
    def only_imports(self) -> bool:
        return bool(self.imported) and not (self.backends or self.suite)

    @property
    def measuring_flags(self) -> list[str]:
        """The flags that `run`, `check` and `bisect` have in common."""
        values = [
            ("--backend", ",".join(self.backends)),
            ("--runner", self.runner),
            ("--device-id", self.device_id),
            ("--suite", self.suite),
            ("--size", self.size),
            *(("--param", param) for param in self.params),
        ]
        flags = [f"{flag}={value}" for flag, value in values if value]
        return flags + (["-k", self.filter] if self.filter else [])


def variable_for(name: str) -> str:
    """Name the environment variable in which action.yml passes an input."""
    # The prefix is not INPUT_. act sets those variables and GitHub does not, so a test under act
    # would pass even if action.yml left one out.
    return f"CI_BENCH_INPUT_{name.upper().replace('-', '_')}"


def _read(name: str) -> str:
    return _sweep_choices().get(name) or os.environ.get(variable_for(name), "").strip()


def _sweep_choices() -> dict[str, str]:
    """Return what the person who started a sweep chose, by the names of the Action's inputs."""
    try:
        given = json.loads(os.environ.get(variable_for("sweep"), "").strip() or "null") or {}
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise UsageError("input sweep must be a JSON object: write ${{ toJSON(inputs) }}")
    chosen = {
        name: str(given[name]).strip() for name in SWEEP_INPUTS if given.get(name) is not None
    }
    chosen["runner"] = chosen.pop("runners", "")
    return chosen


def _split_names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _read_words(name: str) -> list[str]:
    try:
        return shlex.split(_read(name))
    except ValueError as error:
        raise UsageError(f"input {name} cannot be split into arguments: {error}") from error


def _read_arguments(name: str) -> list[str]:
    arguments = _read_words(name)
    for argument in arguments:
        if (flag := argument.partition("=")[0]) in _RESERVED_FLAGS:
            raise UsageError(f"input {name} cannot hold {flag}, which the Action sets itself")
    return arguments


def _read_fail_on() -> frozenset[str]:
    names = _split_names(_read("fail-on"))
    if names == ["never"]:
        return frozenset()
    if not names or not set(names) <= set(_FAIL_ON_CHOICES):
        raise UsageError(
            f"input fail-on must be never, or any of {', '.join(_FAIL_ON_CHOICES)}, "
            f"not {_read('fail-on')!r}"
        )
    return frozenset(names)


def set_verdict_outputs(report: Report, inputs: Inputs) -> None:
    # Workflows that know only the older values must not meet `unjudged` unless they ask for it.
    otherwise = "unjudged" if report.outcome.status_failing_on(inputs.fail_on) else "fine"
    set_output("verdict", next(iter(report.outcome.problems), otherwise))
    if report.rows:
        set_output("regressions", report.counts.regressions)
        set_output("new-errors", report.counts.new_errors)


def set_published_outputs(report: Report, inputs: Inputs, job: Job) -> None:
    """Set the verdict's outputs. For a sweep, also write the report's files and set `reports`."""
    set_verdict_outputs(report, inputs)
    if job.is_sweep and report.rows:
        folder = new_folder("reports")
        for suffix, render in ("csv", render_csv), ("json", render_json), ("html", render_html):
            write_whole(folder / f"report.{suffix}", render(report).encode(errors="replace"))
        set_output("reports", folder)
