"""Simulated workers and a simulated clock, which drive the real scheduler and stopping rule."""

import itertools
import math
import random
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from ci_bench.config.settings import Settings
from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rule import Policy
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.launchers import ForkServers
from ci_bench.measure.listing import Listing
from ci_bench.measure.plan import PairPlanner, plan_alone
from ci_bench.measure.pool import SuiteFiles
from ci_bench.measure.progress import Progress
from ci_bench.measure.scheduler import Scheduler
from ci_bench.measure.worker import Stop, Stopped, WorkerFailure
from ci_bench.model.run import Case, Measurement, Run
from ci_bench.worker import protocol
from ci_bench.worker.kinds import kind_named

FILE = "bench_a.py"
LISTING = Listing(FILE, SuiteFiles(kind_named("native"), (FILE,)))
CALL_SECONDS = 0.002
SERVER_SECONDS = 2
MEMORY = 1000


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
    seed_error: object = exact
    """This is drawn once for each case and hash seed."""
    failures: float = 0
    """This share of the set-ups fails."""
    collisions: float = 0
    """This share fails too while a worker of the other side is alive."""
    hangs: bool = False
    """Whether a failure is a timeout."""
    start_seconds: float = 0
    """How long one worker takes to start."""
    memory: int = 0
    """What one worker holds of the machine's `MEMORY` bytes."""
    laps: tuple = ()
    """The phases that each call has besides its usual time, as (name, seconds, process error)."""


class SimulatedWorker:
    pid, alive = 2**30, True  # No process has this id, so no real children are waited for.

    def __init__(self, pool, side):
        self._pool, self._side, self._request = pool, side, None
        self._errors, self._seed = {}, pool.seed
        self._laps = [(name, one * math.exp(error(pool.rng))) for name, one, error in side.laps]
        self._kept_laps = None
        self.requests = []

    def ask(self, request, timeout):
        self.requests.append(type(request))
        match request:
            case protocol.ColdCall():
                return self._sample(1)
            case protocol.KeepLaps(names):
                self._kept_laps = names
            case protocol.ReadFindings():
                return {"laps": [name for name, _ in self._laps]}
            case protocol.Sample(calls):
                return self._sample(calls)
            case protocol.FirstCall():
                return self._call()
            case protocol.Prepare(case_id=case_id):
                side, rng = self._side, self._pool.rng
                self._fail_by_chance(case_id, timeout)
                if case_id not in self._errors:
                    luck = self._pool.luck(side, case_id, self._seed)
                    self._errors[case_id] = side.process_error(rng) + luck
                error = self._errors[case_id] + side.set_up_error(rng)
                self._seconds, self._calls = CALL_SECONDS * side.factor * math.exp(error), 0
                return {"metrics": [], "flops": None, "bytes_moved": None, "called_once": False}
            case protocol.SampleEmptyCall():
                return 0.0
            case protocol.FindDeviceCaveats():
                return []
            case protocol.ReadMemoryUse():
                return {"host_peak": self._side.memory, "device_peak": 0, "device_free": None}
        return None

    def send(self, request):
        self._request = request

    def receive(self, timeout):
        return self.ask(self._request, timeout)

    def forget_output(self):
        pass

    def close(self):
        self.alive = False
        self._pool.workers.discard(self)

    def _sample(self, calls):
        phases, passed = {}, 0.0
        for name, seconds in self._laps:
            passed += seconds
            if self._kept_laps is None or name in self._kept_laps:
                phases[name], passed = passed, 0.0
        phases["rest"] = passed + sum(self._call() for _ in range(calls)) / calls
        seconds = sum(phases.values())
        sample = {"seconds": seconds, "metrics": {}, "wall_seconds": seconds * calls}
        return sample | {"phases": phases} if len(phases) > 1 else sample

    def _fail_by_chance(self, case_id, timeout):
        side, pool = self._side, self._pool
        pool.set_ups += 1
        rate = side.failures + side.collisions * (len(pool.workers) > 1)
        if rate and pool.rng.random() < rate:
            pool.now += timeout if side.hangs else CALL_SECONDS
            kind = "timeout" if side.hangs else "exception"
            raise Stopped({self: Stop(WorkerFailure(kind=kind, message=f"{case_id} failed"))})

    def _call(self):
        side, pool = self._side, self._pool
        self._calls += 1
        extra = side.stall * (self._calls % 50 == 45)
        if side.interruptions and pool.rng.random() < side.interruptions:
            extra += 4
        pool.now += self._seconds * (1 + extra)
        return self._seconds * (1 + extra)


class SimulatedPool:
    """With `servers`, a new hash seed costs a fork server. Otherwise it is free."""

    def __init__(self, rng, base, head, budget, servers):
        self.rng, self.now, self.set_ups, self.workers = rng, 0.0, 0, set()
        self.settings, self.progress = Settings(budget=budget), mock.Mock(Progress)
        self.progress.start_case, self.progress.show = self.start_case, lambda words: None
        self.scratch = Path(tempfile.gettempdir())
        self.base, self.head = (Checkout(Path(name), Path()) for name in ("base", "head"))
        self._sides = {self.base: replace(base), self.head: replace(head)}
        self.seed, self.server_seconds, self.started, self.most_workers = 0, 0, [], 0
        self._seeds, self._luck = itertools.count(), {}
        self._servers = servers and ForkServers(
            [self._start_server(ready=0), self._start_server(ready=0)],
            SERVER_SECONDS,
            start=lambda: self._start_server(ready=self.now + SERVER_SECONDS),
            retire=lambda server: None,
            room=lambda: 2,
            clock=lambda: self.now,
        )

    def start(self, checkout, *, fork, chooses_device):
        worker = SimulatedWorker(self, self._sides[checkout])
        self.workers.add(worker)
        self.started.append((worker, fork))
        self.now += self._sides[checkout].start_seconds
        self.most_workers = max(self.most_workers, len(self.workers))
        return worker

    def free_bytes(self):
        return MEMORY - sum(worker._side.memory for worker in self.workers)

    def start_case(self, label, seconds_left):
        pass

    def hash_seed(self, checkout, *, fork):
        return self.seed

    def change_seed(self, had, *, fresh):
        if self._servers:
            self._servers.turn(had, fresh=fresh)
        self.seed = self._servers.current.hash_seed if self._servers else next(self._seeds)

    def luck(self, side, case_id, seed):
        key = id(side), case_id, seed
        if key not in self._luck:
            self._luck[key] = side.seed_error(self.rng)
        return self._luck[key]

    def _start_server(self, ready):
        def wait():
            self.server_seconds += max(ready - self.now, 0)
            self.now = max(self.now, ready)

        return SimpleNamespace(hash_seed=next(self._seeds), wait_until_ready=wait)


def check(
    base, head, *, rng=None, cases=20, budget=1200, servers=True, cold=False, reached=None, **policy
):
    """Check one pull request. Return its rows, and the pool, which has counted what that took.

    The first `reached` cases are found to be reached, and the rest not.
    """
    rng = rng or random.Random(0)
    pool, policy = SimulatedPool(rng, base, head, budget, servers), Policy(**policy)
    states = [CaseState(one, LISTING, one, base_has_case=True) for one in _series(cases, cold)]
    pool.states = states

    def record(states, has_time):
        for number, state in enumerate(() if reached is None else states):
            state.update_head(reached=number < reached)

    planner = PairPlanner(states, policy, None, budget)
    _scheduler(pool, pool.base, record=record).run(states, planner)
    runs = (
        Run(runner="box", measurements=[getattr(state, side) for state in states])
        for side in ("base", "head")
    )
    return judge_pairs(*runs, policy)[0], pool


def run(head, *, rng):
    """Measure one case alone."""
    [state] = states = [CaseState(one, LISTING) for one in _series(1)]
    _scheduler(SimulatedPool(rng, head, head, 1200, servers=True), None).run(states, plan_alone)
    return state.head


def _series(count, cold=False):
    cases = (
        Case(id=f"{FILE}::c{n}", file=FILE, benchmark=f"c{n}", cold=cold) for n in range(count)
    )
    return [Measurement(case=case, backend="cpu") for case in cases]


def _scheduler(pool, base, **more):
    world = {"clock": lambda: pool.now, "free_bytes": pool.free_bytes, "rng": pool.rng}
    return Scheduler(pool, pool.head, base, inspect=False, **world, **more)
