"""Reads the jobs that use ci-bench out of a project's workflow files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml
from pydantic import Field, ValidationError

from ci_bench.errors import UsageError
from ci_bench.model.record import Record

_STAGES = re.compile(r"plan|measure|watch|publish|both|bisect|dashboard")
_REUSABLE = "/.github/workflows/fleet.yml"
REUSABLE_STAGE = "fleet"
"""What stands for the stage of a job that calls the reusable workflow."""

Permissions = dict[str, str] | str | None


class _Step(Record):
    uses: str = ""
    inputs: dict[str, str] = Field({}, alias="with")


class _Strategy(Record):
    matrix: dict[str, Any] | str = {}


class _Job(_Step):
    name: str = ""
    condition: str = Field("", alias="if")
    runs_on: Any = Field(None, alias="runs-on")
    permissions: Permissions = None
    strategy: _Strategy = _Strategy()
    steps: list[_Step] = []


class _Workflow(Record):
    on: dict[str, Any] | list[str] | str
    permissions: Permissions = None
    jobs: dict[str, _Job]


@dataclass(frozen=True)
class Use:
    """One use of the Action or of the reusable workflow, with what its job and file give it."""

    place: str
    """The file and the job, for a message."""
    uses: str
    inputs: dict[str, str]
    events: dict[str, Any]
    condition: str
    permissions: Permissions
    labels: list[str]
    """The job's `runs-on`, unless an expression gives it."""
    matrix: list[dict[str, Any]]
    """The entries of the job's matrix, if they are written out."""
    other_actions: list[str]

    @property
    def stage(self) -> str:
        if _REUSABLE in self.uses:
            return REUSABLE_STAGE
        # An expression can choose between watch and publish, which need the same.
        named = _STAGES.search(self.inputs.get("stage", "both"))
        return named[0] if named else ""

    def grants(self, scope: str, level: str) -> bool:
        if isinstance(self.permissions, str):
            return self.permissions in (f"{level}-all", "write-all")
        return (self.permissions or {}).get(scope) in (level, "write")


def load_yaml(name: str, text: str) -> Any:
    try:
        # This loader leaves every value as text, so `on` does not become true.
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from error


def uses_in(name: str, text: str) -> Iterator[Use]:
    try:
        workflow = _Workflow.model_validate(load_yaml(name, text))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its top"
        raise UsageError(f"{name} is not a workflow, at {where}: {first['msg']}") from error
    on = [workflow.on] if isinstance(workflow.on, str) else workflow.on
    events = on if isinstance(on, dict) else dict.fromkeys(on)
    for job_name, job in workflow.jobs.items():
        matrix = job.strategy.matrix
        entries = matrix.get("include") if isinstance(matrix, dict) else None
        for step in filter(_is_ours, [job, *job.steps]):
            yield Use(
                place=f"job {job_name} of {name}",
                uses=step.uses,
                inputs=step.inputs,
                events=events,
                condition=job.condition,
                permissions=workflow.permissions if job.permissions is None else job.permissions,
                labels=labels_in(job.runs_on),
                matrix=[one for one in entries or [] if isinstance(one, dict)],
                other_actions=[one.uses for one in job.steps if one.uses and not _is_ours(one)],
            )


def labels_in(runs_on: Any) -> list[str]:
    given = runs_on.get("labels") if isinstance(runs_on, dict) else runs_on
    labels: list[Any] = given if isinstance(given, list) else [given]
    is_literal = all(isinstance(label, str) and "${{" not in label for label in labels)
    return labels if is_literal else []


def _is_ours(step: _Step) -> bool:
    has_stage = bool(step.uses and _STAGES.search(step.inputs.get("stage", "")))
    return has_stage or _REUSABLE in step.uses or "/ci-bench@" in step.uses
