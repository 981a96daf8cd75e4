"""The results of a run's measuring jobs."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ci_bench.config.project import Project
from ci_bench.config.settings import Fleet
from ci_bench.errors import CiBenchError, UsageError
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.action.plan import Slot, expected_slots
from ci_bench.github.api import Api, connect
from ci_bench.github.destination import Destination
from ci_bench.github.job import Job, PullRequest, WorkflowRun
from ci_bench.github.pull_request import pull_request_of
from ci_bench.github.workflow_run import Artifact, RunJob, artifacts_of, fetch_run, read_artifact
from ci_bench.model.comparison import Comparison, head_of
from ci_bench.model.files import parse
from ci_bench.model.run import Run
from ci_bench.report.merge import Absence

MeasuringJobs = Mapping[Slot, RunJob]

_MOST_BYTES_IN_ALL = 512 * 2**20


@dataclass(frozen=True)
class Attendance:
    results: list[Run | Comparison]
    absences: list[Absence]


def measuring_jobs(jobs: Iterable[RunJob], key: str) -> MeasuringJobs:
    started = sorted((job for job in jobs if job.conclusion != "skipped"), key=lambda job: job.id)
    return {slot: job for job in started if (slot := Slot.of_job(job.name, key))}


def has_planned(jobs: Iterable[RunJob]) -> bool:
    """Its measuring jobs are listed from then on, be it as skipped."""
    return any(job.name.rpartition(" / ")[2].startswith("measure") for job in jobs)


class RollCall:
    """`fleet` comes from trusted settings, and jobs from GitHub. No artifact adds to either."""

    def __init__(
        self, api: Api, run_id: int, run_url: str | None, key: str, fleet: Fleet, *, judged: bool
    ) -> None:
        self._api, self._run_id, self._run_url = api, run_id, run_url
        self._key, self._fleet = key, fleet
        self._judged = judged
        self._by_job: dict[int, Run | Comparison] = {}
        self._room = _MOST_BYTES_IN_ALL
        self.lacks_artifacts = False

    def take(self, jobs: MeasuringJobs) -> Attendance:
        artifacts = functools.cache(lambda: artifacts_of(self._api, self._run_id))
        found = [
            self._call(slot, jobs.get(slot), artifacts)
            for slot in expected_slots(self._key, self._fleet, jobs)
        ]
        if not found:
            found = [Absence("every runner", "missing", "had no job in this run")]
        return Attendance(
            results=[one for one in found if not isinstance(one, Absence)],
            absences=[one for one in found if isinstance(one, Absence)],
        )

    def _call(
        self, slot: Slot, job: RunJob | None, artifacts: Callable[[], Mapping[str, Artifact]]
    ) -> Run | Comparison | Absence:
        if job is None:
            return Absence(slot.title, "missing", "had no job in this run")
        url = f"{self._run_url}/job/{job.id}" if self._run_url else ""
        if not job.ended:
            started = job.status == "in_progress"
            reason = "is still measuring" if started else "is queued: it is busy or offline"
            return Absence(slot.title, "pending", f"{reason}. Its results will be added here", url)
        # An artifact beside a job that failed is that of an earlier attempt, or a partial one.
        if job.conclusion != "success":
            return Absence(slot.title, "missing", _why_it_ended(job), url)
        if job.id not in self._by_job:
            try:
                artifact = artifacts().get(slot.artifact)
                self.lacks_artifacts |= artifact is None or artifact.expired
                if artifact is None:
                    return Absence(
                        slot.title, "missing", f'left no artifact "{slot.artifact}"', url
                    )
                self._by_job[job.id] = self._read(slot, artifact)
            except CiBenchError as error:
                return Absence(slot.title, "missing", f"left no usable results: {error}", url)
        return self._by_job[job.id]

    def _read(self, slot: Slot, artifact: Artifact) -> Run | Comparison:
        content = read_artifact(self._api, artifact)
        self._room -= len(content)
        if self._room < 0:
            raise UsageError(f"this run's results pass the limit of {_MOST_BYTES_IN_ALL >> 20} MiB")
        # A lone run has no verdict, so on a pull request it would pass unjudged.
        models = (Comparison,) if self._judged else (Run, Comparison)
        result: Run | Comparison = parse(content, "its file", *models)
        head = head_of(result)
        if (head.runner, head.shard or (1, 1)) != (slot.runner, (slot.number, slot.shards)):
            raise UsageError("they are of another runner or shard")
        if isinstance(result, Run):
            return result
        if self._judged and result.method is None:
            raise UsageError("they were not compared with base")
        # The comment invites a maintainer to paste it, who expects to run the benchmarks only.
        ours = result.command[:2] == ["ci-bench", "check"]
        return result if ours else result.model_copy(update={"command": []})


def _why_it_ended(job: RunJob) -> str:
    if not job.steps:
        return "never started: it was offline or busy, or its job was cancelled"
    where = f' in the step "{step.name}"' if (step := job.last_step) else ""
    # GitHub reports a job that passes its timeout-minutes as cancelled.
    endings = {"cancelled": "was cancelled or ran out of time", "timed_out": "ran out of time"}
    return endings.get(job.conclusion or "", "failed") + where


@dataclass(frozen=True)
class Subject:
    api: Api
    destination: Destination
    looked_up: PullRequest | None = None
    """A fork's pull request, as it was a moment ago."""

    @classmethod
    def find(cls, inputs: Inputs, job: Job) -> "Subject | None":
        """None for another workflow's run that is not the newest of an open pull request."""
        if job.event_name == "pull_request_target":
            raise UsageError("run on pull_request, and on workflow_run for forks")
        run = job.event.workflow_run
        run_id = run.id if run else job.run_id
        if run_id is None or not job.repository:
            raise UsageError(f"stage {inputs.stage} needs GITHUB_REPOSITORY and GITHUB_RUN_ID")
        api = connect(job.repository)
        pull, looked_up = job.event.pull_request, None
        if run:
            if run.event == "pull_request":
                pull = looked_up = pull_request_of(api, run, job.event.repository.default_branch)
            if pull is None:
                return None
        destination = Destination(
            job,
            inputs.key,
            job.repository,
            number=pull.number if pull else inputs.pull_request,
            run_id=run_id,
            head=pull.head.sha if pull else None,
            is_verdict=pull is not None,
        )
        return cls(api, destination, looked_up)

    @property
    def job(self) -> Job:
        return self.destination.job

    @property
    def run_id(self) -> int:
        assert self.destination.run_id is not None
        return self.destination.run_id

    @functools.cached_property
    def run(self) -> WorkflowRun:
        return self.job.event.workflow_run or fetch_run(self.api, self.run_id)

    def aimed(self, **changes: Any) -> "Subject":
        """With these fields of its destination changed."""
        return replace(self, destination=replace(self.destination, **changes))

    def roll_call(self, project: Project) -> RollCall:
        to = self.destination
        fleet = self._required_fleet(project)
        return RollCall(self.api, self.run_id, to.run_url, to.key, fleet, judged=to.is_verdict)

    def _required_fleet(self, project: Project) -> Fleet:
        """Beside the run's own jobs."""
        settings = project.settings.github
        if self.job.event_name == "workflow_dispatch":
            return {}  # It chose its runners.
        if settings.names_its_fleet or self.job.event.pull_request is None:
            return settings.fleet
        # The pull request that brings the workflow also brings a fleet that base does not know.
        return settings.fleet if (project.root / self.job.workflow_file).is_file() else {}
