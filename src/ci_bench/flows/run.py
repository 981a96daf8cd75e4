"""`run`: measure the working tree."""

from ci_bench.flows.request import Request
from ci_bench.measure.session import Session
from ci_bench.measure.trial import Trial
from ci_bench.measure.visit import THOROUGH, Effort
from ci_bench.results.run import Run

PROCESSES = 5


def run(request: Request) -> Run:
    with Session(request.project, request.selection) as session:
        session.survey()
        return session.measure_head(plan_alone)


def plan_alone(trial: Trial) -> Effort | None:
    """For a case with nothing beside it: enough processes to show their spread."""
    return THOROUGH if len(trial.head.processes) < PROCESSES else None
