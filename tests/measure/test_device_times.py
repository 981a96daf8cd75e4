"""Device times and throttling through the real scheduler and stopping rule, on made-up numbers."""

import itertools
import math
import random
from dataclasses import dataclass, replace

import pytest

from ci_bench.history.changes import find_changes
from ci_bench.history.order import Order
from ci_bench.history.points import PackedRuns, plain_timelines
from ci_bench.judge.outcome import unjudged_in
from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import FEWEST_PAIRS
from ci_bench.judge.stored import compare_runs
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.devices.throttling import MOST_REPEATS
from ci_bench.measure.devices.traits import DeviceTraits
from ci_bench.measure.plan import PairPlanner, plan_alone
from ci_bench.measure.scheduler import Scheduler
from ci_bench.measure.tracing import FAULTS_TO_GIVE_UP, HANGS_TO_GIVE_UP
from ci_bench.measure.worker import Stop, Stopped, WorkerFailure
from ci_bench.model.files import parse, serialise
from ci_bench.model.measures import DEVICE_TIME
from ci_bench.model.run import Case, Measurement, Run
from ci_bench.model.summary import summarise
from ci_bench.worker import protocol
from tests.measure.simulation import FILE, LISTING, Side, SimulatedPool, SimulatedWorker, normal

KERNEL_SECONDS = 1e-4
FULL_MHZ = 2000
GPU = DeviceTraits(has_tracer=True)


@dataclass
class GpuSide(Side):
    kernels: float = 1
    kernel_noise: float = 0
    trace: object = lambda number, case_id: None
    """Given the number of a side's trace, it returns "lost", "hang", "crash" or None."""
    sets_up_twice: bool = True


class GpuWorker(SimulatedWorker):
    def __init__(self, pool, side):
        super().__init__(pool, side)
        self._has_traced, self._cases = False, []

    def ask(self, request, timeout):
        pool, side = self._pool, self._side
        slowdown = FULL_MHZ / (mhz := pool.mhz(pool, side is pool.head_side))
        match request:
            case protocol.Prepare(case_id=case_id):
                if case_id in self._cases and not side.sets_up_twice:
                    self._fail("exception", "registered twice")
                self._cases.append(case_id)
            case protocol.Sample():
                sampled = super().ask(request, timeout)
                sampled["seconds"] *= slowdown * (1.2 if self._has_traced else 1)
                return sampled | {"clock_mhz": mhz}
            case protocol.StartTrace():
                self._has_traced, self._traced = True, []
                self._fault = side.trace(next(pool.traces[id(side)]), self._cases[-1])
                self._luck = math.exp(pool.rng.gauss(0, side.kernel_noise))
                if self._fault in ("hang", "crash"):
                    pool.now += timeout * (self._fault == "hang")
                    self._fail("timeout" if self._fault == "hang" else "crash", self._fault)
            case protocol.TraceSample():
                self._traced.append(KERNEL_SECONDS * side.kernels * slowdown * self._luck)
                return mhz
            case protocol.FinishTrace():
                seconds = self._traced if side.kernels else []
                return {"fault": self._fault} if self._fault else {"seconds": seconds}
        return super().ask(request, timeout)

    def _fail(self, kind, message):
        raise Stopped({self: Stop(WorkerFailure(kind=kind, message=message))})


class GpuPool(SimulatedPool):
    def __init__(self, base, head, budget, mhz, seed):
        super().__init__(random.Random(seed), base, head, budget, servers=False)
        self.mhz, self.started, self.most_at_once = mhz, 0, 0
        self.head_side = self._sides[self.head]
        self.traces = {id(side): itertools.count() for side in self._sides.values()}

    def start(self, checkout, *, fork, chooses_device):
        self.workers.add(worker := GpuWorker(self, self._sides[checkout]))
        self.started, self.most_at_once = (
            self.started + 1,
            max(self.most_at_once, len(self.workers)),
        )
        return worker


def measured(
    base, head, *, cases=1, device=GPU, clock="both", budget=1200, mhz=lambda *_: FULL_MHZ, seed=0
):
    """Without `base`, head is measured alone. The pool then holds the states and the rows."""
    pool, policy = GpuPool(base or head, head, budget, mhz, seed), Policy(clock=clock)
    series = [
        Measurement(case=Case(id=f"{FILE}::c{n}", file=FILE, benchmark=f"c{n}"), backend="cuda")
        for n in range(cases)
    ]
    pool.states = states = [
        CaseState(one, LISTING, base and one, bool(base), device=device) for one in series
    ]
    options = {"inspect": False, "clock": lambda: pool.now, "rng": pool.rng}
    planner = PairPlanner(states, policy, None, budget) if base else plan_alone
    Scheduler(pool, pool.head, base and pool.base, **options).run(states, planner)
    pool.run = parse(serialise(Run(runner="box", measurements=[s.head for s in states])), "", Run)
    if base:
        on_base = Run(runner="box", measurements=[state.base for state in states])
        pool.rows = judge_pairs(on_base, pool.run, policy)[0]
    return pool


def verdicts(row):
    return row.verdict, row.device_time.verdict


@pytest.mark.parametrize("is_exclusive", [False, True])
def test_a_heavier_kernel_is_caught_and_no_wall_time_follows_a_trace(is_exclusive):
    device = replace(GPU, is_exclusive=is_exclusive)
    pool = measured(GpuSide(), GpuSide(kernels=1.4), cases=4, device=device)
    assert {verdicts(row) for row in pool.rows} == {("same", "slower")}
    times = {one for s in pool.states for process in s.head.processes for one in process.seconds}
    assert (max(times), min(times)) == pytest.approx((0.002, 0.002))
    # The cases share their workers, for both times, however few may be alive at once.
    assert pool.started == 2 * max(row.pairs for row in pool.rows)
    assert pool.most_at_once == (1 if is_exclusive else 2)


def test_three_percent_is_caught_and_unchanged_kernels_raise_no_alarm():
    noisy = GpuSide(kernel_noise=0.004, process_error=normal(0.004))
    assert not any(row.regressed for row in measured(noisy, noisy, cases=20).rows)
    rows = measured(noisy, replace(noisy, kernels=1.03), cases=20).rows
    assert sum(verdicts(row) == ("same", "slower") for row in rows) >= 19


@pytest.mark.parametrize(
    ("clock", "noise"),
    [("wall", {"kernel_noise": 0.2}), ("device", {"process_error": normal(0.2)})],
)
def test_no_pairs_are_spent_on_a_time_that_can_fail_nothing(clock, noise):
    side = GpuSide(**noise)
    [row] = measured(side, side, clock=clock).rows
    assert (row.pairs, row.regressed, unjudged_in(row)) == (FEWEST_PAIRS, False, [])
    assert measured(side, side).rows[0].pairs > FEWEST_PAIRS


@pytest.mark.parametrize("is_exclusive", [False, True])
@pytest.mark.parametrize("fault", ["lost", "crash"])
def test_a_bad_trace_is_made_up_for(fault, is_exclusive):
    head = GpuSide(trace=lambda number, case_id: fault if number in (0, 1, 3, 4) else None)
    pool = measured(GpuSide(), head, device=replace(GPU, is_exclusive=is_exclusive))
    assert (verdicts(pool.rows[0]), pool.rows[0].pairs) == (("same", "same"), FEWEST_PAIRS + 4)


@pytest.mark.parametrize(
    ("side", "fault", "reason", "traces"),
    [
        ("head", "lost", "lost", 2 + FAULTS_TO_GIVE_UP),
        ("base", "lost", "on base, lost", 2 + FAULTS_TO_GIVE_UP),
        ("head", "crash", "tracing it failed: crash", 2 + FAULTS_TO_GIVE_UP),
        ("head", "hang", "tracing it failed: hang", 3),
    ],
)
def test_traces_that_keep_failing_cost_only_the_device_time(side, fault, reason, traces):
    sides = {"base": GpuSide(), "head": GpuSide(factor=1.5)}
    sides[side].trace = lambda number, case_id: fault if number >= 2 else None
    pool = measured(**sides, clock="device")
    [row] = pool.rows
    assert (verdicts(row), row.regressed, row.error) == (("slower", "unclear"), True, None)
    assert (row.device_time.value, row.device_time.reason) == (None, reason)
    assert unjudged_in(row) == [row.device_time]
    assert next(pool.traces[id(pool.head_side)]) == traces
    assert pool.now < 40


def test_a_profiler_that_always_hangs_is_not_waited_for_in_every_case():
    side = GpuSide(trace=lambda number, case_id: "hang")
    pool = measured(side, side, cases=10)
    assert {verdicts(row) for row in pool.rows} == {("same", "unclear")}
    assert next(pool.traces[id(pool.head_side)]) == HANGS_TO_GIVE_UP


def test_a_case_that_cannot_be_set_up_twice_is_traced_in_fresh_workers():
    pool = measured(GpuSide(sets_up_twice=False), GpuSide(kernels=2, sets_up_twice=False), cases=2)
    assert {verdicts(row) for row in pool.rows} == {("same", "slower")}
    assert all(one.values(DEVICE_TIME) for s in pool.states for one in s.head.processes)


@pytest.mark.parametrize(
    ("before", "after", "verdict", "is_unjudged"),
    [(0, 0, "skipped", False), (1, 0, "removed", True), (0, 1, "new", False)],
)
def test_no_work_on_the_gpu_is_a_reason_and_never_a_time(before, after, verdict, is_unjudged):
    [row] = measured(GpuSide(kernels=before), GpuSide(kernels=after)).rows
    assert (row.device_time.verdict, bool(unjudged_in(row))) == (verdict, is_unjudged)
    assert after or row.device_time.reason.endswith("it gives the GPU no work")


def test_a_tracer_that_is_distrusted_is_never_used():
    pool = measured(GpuSide(), GpuSide(kernels=2), device=replace(GPU, tracer_fault="it is wrong"))
    assert (pool.rows[0].regressed, pool.rows[0].device_time.reason) == (False, "it is wrong")
    assert next(pool.traces[id(pool.head_side)]) == 0


def test_times_from_a_faulty_clock_get_no_verdict_no_further_pairs_and_are_no_baseline():
    faulty = DeviceTraits(clock_fault="it is wrong")
    pool = measured(GpuSide(process_error=normal(0.2)), GpuSide(factor=3), device=faulty)
    [row] = pool.rows
    assert (row.verdict, row.reason, row.ratio) == ("unclear", "it is wrong", None)
    assert (row.pairs, unjudged_in(row)) == (FEWEST_PAIRS, [row])
    sound = measured(None, GpuSide(), device=DeviceTraits()).run
    for before, after in ((sound, pool.run), (pool.run, sound)):
        [row] = compare_runs(before, after, Policy()).rows
        assert (row.verdict, row.ratio) == ("unclear", None)


def test_a_device_time_that_the_budget_left_out_is_not_judged():
    [row] = measured(GpuSide(), GpuSide(), budget=0.01).rows
    assert (row.device_time.verdict, "budget ended" in row.device_time.reason) == ("unclear", True)


def test_a_throttled_pair_is_repeated_and_the_clock_is_recorded():
    def second_pair_on_head(pool, is_head):
        return 1000 if is_head and pool.started == 4 else FULL_MHZ

    pool = measured(GpuSide(), GpuSide(), mhz=second_pair_on_head)
    [state] = pool.states
    assert [one.clock_mhz for one in state.head.processes] == [FULL_MHZ] * FEWEST_PAIRS
    assert (pool.started, state.throttled) == (2 * (FEWEST_PAIRS + 1), False)


def test_both_sides_are_repeated_when_the_clock_falls_below_its_usual_speed():
    pool = measured(GpuSide(), GpuSide(), mhz=lambda pool, _: 1500 if pool.started == 6 else 2000)
    assert {one.clock_mhz for one in pool.states[0].base.processes} == {FULL_MHZ}


def test_repeats_are_bounded_and_end_halfway_through_the_budget():
    def head_throttles(pool, is_head):
        return 1500 if is_head else FULL_MHZ

    pool = measured(GpuSide(), GpuSide(), mhz=head_throttles)
    assert (pool.started, pool.states[0].throttled) == (
        2 * (pool.rows[0].pairs + MOST_REPEATS),
        True,
    )
    hurried = measured(GpuSide(), GpuSide(), mhz=head_throttles, budget=0.03)
    assert (hurried.started, hurried.rows[0].pairs) == (2, 1)


def test_in_exclusive_mode_a_short_budget_leaves_no_half_pairs():
    pool = measured(
        GpuSide(), GpuSide(), cases=20, device=replace(GPU, is_exclusive=True), budget=1
    )
    counts = [(len(one.base.processes), len(one.head.processes)) for one in pool.states]
    assert all(on_base == on_head for on_base, on_head in counts)
    assert max(counts) > (0, 0)
    assert pool.now < 1.2


def test_stored_runs_and_a_history_carry_it():
    before, after = (measured(None, GpuSide(kernels=kernels)).run for kernels in (1, 1.4))
    assert summarise(after).series[0].median(DEVICE_TIME) == pytest.approx(1.4 * KERNEL_SECONDS)
    for clock, regressed in (("both", True), ("wall", False)):
        [row] = compare_runs(before, after, Policy(assumed_noise=0.001, clock=clock)).rows
        assert (verdicts(row), row.regressed) == (("same", "slower"), regressed)
    commits = [f"{day:040x}" for day in range(30)]
    runs = [
        (before, after)[day >= 15].model_copy(update={"commit": commit, "id": f"{day:08x}"})
        for day, commit in enumerate(commits)
    ]
    packed = PackedRuns(map(summarise, runs), lambda series, runner: True)
    order = Order(commits, {commit: at for at, commit in enumerate(commits)})
    found = find_changes(plain_timelines(packed, order), Policy())
    changed = {one.measure.name: [each.index for each in changes] for one, changes in found}
    assert (changed["wall time"], changed["device time"]) == ([], [15])
