"""`run`: measure the working tree."""

from ci_bench.flows.planning import plan_alone
from ci_bench.flows.request import Request
from ci_bench.measure.session import Session
from ci_bench.results.run import Run


def run(request: Request) -> Run:
    with Session(request.project, request.selection) as session:
        session.survey()
        return session.measure_head(plan_alone)
