"""`run`: measure the working tree."""

import signal

from ci_bench.check.request import Request
from ci_bench.measure.planning import plan_alone
from ci_bench.measure.session import Session
from ci_bench.model.run import Run


class Interrupted(SystemExit):
    """A signal ended the measuring. `run` holds what had been measured by then."""

    def __init__(self, status: int, run: Run) -> None:
        super().__init__(status)
        self.run = run


def run(request: Request) -> Run:
    with Session(request.project, request.selection) as session:
        session.survey()
        trials = session.new_trials()
        try:
            return session.measure_head(plan_alone, trials)
        except (KeyboardInterrupt, SystemExit) as ending:
            # A cancelled job is signalled more than once, which must not cost the results.
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            status = getattr(ending, "code", 128 + signal.SIGINT)
            raise Interrupted(status, session.as_interrupted_run(trials)) from ending
