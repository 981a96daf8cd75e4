"""Simulated workers and a simulated clock, which drive the real scheduler and stopping rule."""

import math
import os
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from ci_bench.config.settings import Settings
from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rule import Policy
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.listing import Listing
from ci_bench.measure.plan import PairPlanner
from ci_bench.measure.pool import SuiteFiles
from ci_bench.measure.progress import Progress
from ci_bench.measure.scheduler import Scheduler
from ci_bench.model.run import Case, Measurement, Run
from ci_bench.worker import protocol
from ci_bench.worker.kinds import kind_named

FILE = "bench_a.py"
LISTING = Listing(FILE, SuiteFiles(kind_named("native"), (FILE,)))
CALL_SECONDS = 0.002


def normal(spread):
    return lambda rng: rng.gauss(0, spread)


def heavy_tailed(spread):
    """One process in ten has an unlucky layout."""
    return lambda rng: rng.gauss(0, spread * (6 if rng.random() < 0.1 else 1))


def exact(rng):
    return 0


@dataclass
class Side:
    """How one side's code behaves. Errors are logarithms of a factor on the time."""

    factor: float = 1
    process_error: object = exact
    """This is drawn once for each case in each process."""
    set_up_error: object = exact
    stall: float = 0
    """Every 50th call takes this many calls longer."""
    interruptions: float = 0
    """This share of the calls takes five times as long."""


class SimulatedWorker:
    pid, alive = os.getpid(), True

    def __init__(self, pool, side):
        self._pool, self._side, self._reply = pool, side, None
        self._errors = {}

    def ask(self, request, timeout):
        match request:
            case protocol.Sample(calls):
                seconds = sum(self._call() for _ in range(calls))
                return {"seconds": seconds / calls, "metrics": {}, "wall_seconds": seconds}
            case protocol.FirstCall():
                return self._call()
            case protocol.Prepare(case_id=case_id):
                side, rng = self._side, self._pool.rng
                if case_id not in self._errors:
                    self._errors[case_id] = side.process_error(rng)
                error = self._errors[case_id] + side.set_up_error(rng)
                self._seconds, self._calls = CALL_SECONDS * side.factor * math.exp(error), 0
                return {"metrics": [], "flops": None, "bytes_moved": None, "called_once": False}
            case protocol.SampleEmptyCall():
                return 0.0
            case protocol.ReadMemoryUse():
                return {"host_peak": 0, "device_peak": 0, "device_free": None}
        return None

    def send(self, request):
        self._reply = self.ask(request, None)

    def receive(self, timeout):
        return self._reply

    def forget_output(self):
        pass

    def close(self):
        self.alive = False

    def _call(self):
        side, pool = self._side, self._pool
        self._calls += 1
        extra = side.stall * (self._calls % 50 == 45)
        if side.interruptions and pool.rng.random() < side.interruptions:
            extra += 4
        pool.now += self._seconds * (1 + extra)
        return self._seconds * (1 + extra)


class SimulatedPool:
    def __init__(self, rng, base, head, budget):
        self.rng, self.now = rng, 0.0
        self.settings, self.progress = Settings(budget=budget), mock.Mock(Progress)
        self.progress.start_case = lambda title, backend: None
        self.scratch = Path(tempfile.gettempdir())
        self.base, self.head = (Checkout(Path(name), Path()) for name in ("base", "head"))
        self._sides = {self.base: base, self.head: head}

    def start(self, checkout, *, fork, chooses_device):
        return SimulatedWorker(self, self._sides[checkout])


def check(base, head, *, rng=None, cases=20, budget=1200):
    """Check one pull request. Return its rows, and the seconds that it took."""
    rng = rng or random.Random(0)
    pool, policy = SimulatedPool(rng, base, head, budget), Policy()
    series = [
        Measurement(case=Case(id=f"{FILE}::c{n}", file=FILE, benchmark=f"c{n}"), backend="cpu")
        for n in range(cases)
    ]
    states = [CaseState(one, LISTING, one, base_has_case=True) for one in series]
    scheduler = Scheduler(
        pool, pool.head, pool.base, inspect=False, clock=lambda: pool.now, rng=rng
    )
    scheduler.run(states, PairPlanner(states, policy, None, budget))
    runs = (
        Run(runner="box", measurements=[getattr(state, side) for state in states])
        for side in ("base", "head")
    )
    return judge_pairs(*runs, policy)[0], pool.now
