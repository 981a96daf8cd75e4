"""Confirming an error: it must show again alone, and on one side more often than chance allows."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ci_bench.judge.failures import Tally, evidence
from ci_bench.measure.case_state import Attempts, CaseState
from ci_bench.measure.checkout import Version
from ci_bench.measure.plan import SamplingPlan
from ci_bench.measure.worker import Stop, WorkerFailure

_BASE_PASSES = 2
_PASSES_TO_SUSPECT_A_COLLISION = 20
_FAILURES_TO_SUSPECT_A_COLLISION = 3
_MOST_TRIES = 120
"""For each side. It is enough to prove that head alone fails one time in six."""
_TRIES_IN_A_TURN = 24
"""After these, the other cases get their pairs before this one is tried further."""
_MOST_LOST_PAIRS = 24
"""A case is given up when it loses this many pairs in a row. A timeout counts as three."""
_OVERHEAD_SECONDS = 1.0
"""Added to the time of a try, so that two quick sides take turns whichever is quicker."""

Side = Version | None
"""Head for None, or else base with that version of the benchmarks."""
_Result = TypeVar("_Result")
_Steps = Generator[Side, Stop | None, _Result]
"""Steps yield the side to run alone in a fresh worker, and are sent how that went. So they can be
put aside between any two tries."""


class OutOfTime(Exception):
    """The budget ended during a try, which therefore says nothing."""


@dataclass
class _Inquiry:
    """The steps that follow one stop of a case."""

    steps: _Steps[None]
    side: Side
    plan: SamplingPlan


class Retries:
    """Follows up the failures of all the cases in one run, in turns and within its budget."""

    def __init__(
        self,
        states: Sequence[CaseState],
        run_alone: Callable[[CaseState, Side, SamplingPlan], Stop | None],
        clock: Callable[[], float],
        deadline: float,
        *,
        has_own_version: bool,
    ) -> None:
        """`has_own_version` says whether base's own benchmark files differ from head's."""
        self._states, self._run_alone = states, run_alone
        self._clock, self._deadline = clock, deadline
        proven: set[tuple[Side, str]] = set()
        self._cases = {state: _Case(state, has_own_version, proven) for state in states}
        self._open: dict[CaseState, _Inquiry] = {}

    def settle(
        self,
        state: CaseState,
        plan: SamplingPlan,
        on_head: Stop | None,
        on_base: Stop | None,
        seconds: float,
    ) -> None:
        """Stop the case on a side, or let it run on with fewer ways to be disturbed.

        `seconds` is how long the attempt took that has stopped.
        """
        stop, case = on_head or on_base, self._cases[state]
        assert stop, "a side has stopped"
        case.alpha = plan.alpha
        case.seconds[None if on_head else state.version] = seconds
        steps = case.head_stopped(stop, on_base) if on_head else case.base_stopped(stop)
        try:
            self._open[state] = _Inquiry(steps, next(steps), plan)
        except StopIteration:
            share_collision(state, self._states)
        else:
            state.unconfirmed = stop
            self._take_turn(state)

    def resume(self) -> bool:
        """Give each open inquiry another turn. Tell whether any has had the time for a try."""
        return sum(self._take_turn(state) for state in list(self._open)) > 0

    def _take_turn(self, state: CaseState) -> bool:
        inquiry, seconds = self._open[state], self._cases[state].seconds
        for tries in range(_TRIES_IN_A_TURN):
            if (started := self._clock()) + seconds[inquiry.side] >= self._deadline:
                return tries > 0
            try:
                outcome = self._run_alone(state, inquiry.side, inquiry.plan)
                seconds[inquiry.side] = self._clock() - started
                inquiry.side = inquiry.steps.send(outcome)
            except OutOfTime:
                return False
            except StopIteration:
                del self._open[state]
                state.unconfirmed = None
                share_collision(state, self._states)
                break
        return True


@dataclass
class _Case:
    """What follows from the stops of one case."""

    state: CaseState
    has_own_version: bool
    proven: set[tuple[Side, str]]
    """The errors that some case has been proved to have on one side. All cases share this."""
    alpha: float = 0
    seconds: dict[Side, float] = field(default_factory=lambda: defaultdict(float))
    """How long the last try took."""
    _tallies: dict[Side, Tally] = field(default_factory=lambda: defaultdict(Tally))
    _last_stops: dict[Side, Stop] = field(default_factory=dict)
    _lost_after: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    """How many pairs were lost, by the number of pairs that had been measured."""

    def head_stopped(self, stop: Stop, on_base: Stop | None) -> _Steps[None]:
        state, attempts = self.state, self.state.head_attempts
        if stop.failure is None:
            yield from self._head_skipped(stop, on_base)
            return
        lasting = yield from self._always_fails(stop.failure, None)
        if not lasting and len(attempts.failures) < 2:
            return
        if not attempts.failed_alone and not (yield from self._head_ever_fails_alone()):
            self._take_turns(stop.failure)
        elif not (state.paired and state.base_has_case):
            self._stop_head_alone(Stop(attempts.failures[-1]))
        else:
            yield from self._ask_base(attempts.failures[-1])

    def base_stopped(self, stop: Stop) -> _Steps[None]:
        state, attempts, failure = self.state, self.state.base_attempts, stop.failure
        if failure and not (yield from self._always_fails(failure, state.version)):
            may_collide = len(attempts.failures) >= _FAILURES_TO_SUSPECT_A_COLLISION
            if may_collide and not attempts.failed_alone:
                self._take_turns(failure)
            else:
                self._give_up_if_hopeless(failure, on_head=False)
        elif self.has_own_version and state.base_has_case and state.version == "head":
            state.use_own_version()
            self._lost_after.clear()
        elif not (failure and state.base_has_case):
            state.stop_base(stop)
        elif (yield from self._fails_more(state.version, None, failure)):
            state.stop_base(stop)  # If head now passes, it has fixed the case.
        elif not (attempts.passed or state.head_attempts.passed):
            state.stop_head(self._last_stops[None])
            state.stop_base(stop)
        else:
            self._give_up_if_hopeless(failure, on_head=False)

    @property
    def _own(self) -> Version:
        """Base's own benchmark. With head's, a change could pass what it broke as known."""
        return "own" if self.has_own_version else self.state.version

    def _head_skipped(self, stop: Stop, on_base: Stop | None) -> _Steps[None]:
        state = self.state
        if not (state.paired and state.base_has_case):
            self._stop_head_alone(stop)
            return
        if on_base != stop or self.has_own_version:
            on_base = yield from self._try(self._own)
        state.stop_head(stop)
        if on_base:
            state.stop_base(on_base)

    def _stop_head_alone(self, stop: Stop) -> None:
        self.state.stop_head(stop)
        if not self.state.base_has_case:
            self.state.base = None

    def _ask_base(self, failure: WorkerFailure) -> _Steps[None]:
        """Find out whether head's failure is new, known, or a matter of chance on both sides."""
        state, own = self.state, self._own
        if (yield from self._fails_more(None, own, failure)):
            state.stop_head(Stop(failure))
        elif self._skips(own) or not (state.head_attempts.passed or self._has_passed(own)):
            state.stop_head(Stop(failure))
            state.stop_base(self._last_stops[own])
        else:
            self._give_up_if_hopeless(failure, on_head=True)

    def _fails_more(self, worse: Side, better: Side, failure: WorkerFailure) -> _Steps[bool]:
        """Try both sides until `worse` is proved to be so, or it is plain that it will not be."""
        # Numbers in a message often differ from case to case.
        error = worse, re.sub(r"\d+", "", f"{failure.kind} {failure.message}")
        needed = -math.log(self.alpha)
        while not self._skips(better):
            bad, good = self._tallies[worse], self._tallies[better]
            # The false alarm rate is the comment's, so an error is proved only for its first case.
            is_plain = error in self.proven and not self._has_passed(worse) and not good.failures
            if good.passes >= _BASE_PASSES and (is_plain or evidence(bad, good) >= needed):
                self.proven.add(error)
                return True
            if good.failures and self._has_passed(worse):
                break
            if not self._has_passed(better) and good.failures >= _in_a_row(failure) - 1:
                break
            if is_plain or good.tries < _BASE_PASSES:
                yield from self._try(better)
            elif sides := self._worth_trying(worse, better, needed):
                yield from self._try(sides[0])
            else:
                break
        return False

    def _worth_trying(self, worse: Side, better: Side, needed: float) -> list[Side]:
        """List first the side that gives most evidence in a second: never one that times out."""
        bad, good = self._tallies[worse], self._tallies[better]

        def after(on_worse: float, on_better: float, hope: int = 0) -> float:
            """Forecast the evidence after more tries, as if `hope` more had failed on `worse`."""
            rate = (bad.failures + hope) / (bad.tries + hope) if bad.tries else 1
            forecast = good.extended(on_better, rate=good.failures / good.tries)
            return evidence(bad.extended(on_worse, rate=rate), forecast)

        left = {worse: max(_MOST_TRIES - bad.tries, 0), better: max(_MOST_TRIES - good.tries, 0)}
        if after(left[worse], left[better], hope=2) < needed:
            return []
        gains = {worse: after(1, 0) - after(0, 0), better: after(0, 1) - after(0, 0)}
        if not bad.failures:
            gains[worse] = math.inf  # No pass of the other side says anything yet.
        return sorted(
            (side for side in gains if left[side]),
            key=lambda side: -gains[side] / (self.seconds[side] + _OVERHEAD_SECONDS),
        )

    def _always_fails(self, failure: WorkerFailure, side: Side) -> _Steps[bool]:
        """Run a side that has failed again, alone, and tell whether it has failed every time."""
        state, attempts = self.state, self._attempts_of(side)
        beside_other_side = state.paired and not (state.one_at_a_time or state.program)
        may_be_crowded = beside_other_side and (failure.kind == "oom" or failure.killed)
        attempts.failed_alone |= not beside_other_side
        state.needs_own_workers = True
        attempts.failures.append(failure)
        if not (state.head_attempts.passed or state.base_attempts.passed):
            # A later failure is no fair sample, since enough pairs will meet even a rare one.
            self._tallies[side] = self._tallies[side].extended(1, rate=1)
        if attempts.passed and attempts.failed_alone and not may_be_crowded:
            return False
        for _ in range(_in_a_row(failure) - 1):
            again = yield from self._try(side)
            if again is None or again.failure is None:
                attempts.passed = True
                if may_be_crowded:  # The other side's worker took the memory.
                    state.one_at_a_time = True
                    attempts.failures.remove(failure)
                    self._tallies.clear()
                break
        return not attempts.passed

    def _head_ever_fails_alone(self) -> _Steps[bool]:
        """Try head alone, as base will be, so that it is not blamed for a collision of the two."""
        for _ in range(_PASSES_TO_SUSPECT_A_COLLISION):
            if (stop := (yield from self._try(None))) and stop.failure:
                return True
        return False

    def _try(self, side: Side) -> _Steps[Stop | None]:
        stop = yield side
        failure, attempts = stop.failure if stop else None, self._attempts_of(side)
        self._tallies[side] = self._tallies[side].extended(1, rate=1 if failure else 0)
        if stop:
            self._last_stops[side] = stop
        if side in (None, self.state.version):
            attempts.passed |= stop is None
            attempts.failed_alone |= failure is not None
            attempts.failures += [failure] if failure else []
        return stop

    def _give_up_if_hopeless(self, failure: WorkerFailure, *, on_head: bool) -> None:
        """Go on measuring a case that fails by chance, unless its pairs no longer get through."""
        state, pairs = self.state, len(self.state.head.processes)
        self._lost_after[pairs] += 3 if failure.kind == "timeout" else 1
        if self._lost_after[pairs] < _MOST_LOST_PAIRS:
            return
        others = self._attempts_of(state.version if on_head else None).failures
        if alike := [other for other in others if other.kind == failure.kind]:
            state.stop_head(Stop(failure if on_head else alike[-1]))
            state.stop_base(Stop(alike[-1] if on_head else failure))
        elif not state.one_at_a_time:
            self._take_turns(failure)
        elif on_head:
            state.stop_head(Stop(failure))
        else:  # Base passes at times, so head has fixed nothing.
            state.stop_base(Stop(failure.model_copy(update={"kind": "unavailable"})))

    def _take_turns(self, collision: WorkerFailure) -> None:
        self.state.take_turns_after(collision)
        self._tallies.clear()
        self._lost_after.clear()

    def _attempts_of(self, side: Side) -> Attempts:
        return self.state.base_attempts if side else self.state.head_attempts

    def _has_passed(self, side: Side) -> bool:
        in_a_pair = side in (None, self.state.version) and self._attempts_of(side).passed
        return in_a_pair or self._tallies[side].passes > 0

    def _skips(self, side: Side) -> bool:
        stop = self._last_stops.get(side)
        return side is not None and stop is not None and stop.skipped is not None


def _in_a_row(failure: WorkerFailure) -> int:
    """Return how often a side must fail, with no pass, for its failure to count as lasting."""
    return 2 if failure.kind == "timeout" else 3


def share_collision(state: CaseState, others: Iterable[CaseState]) -> None:
    """Apply a proven collision to the cases that failed alike.

    A conftest's lock fails every test, and proving that of each would use up the budget.
    """
    if (collision := state.collision) is None:
        return
    for other in others:
        sides = (
            side for side in (other.head_attempts, other.base_attempts) if not side.failed_alone
        )
        if any(seen.message == collision.message for side in sides for seen in side.failures):
            other.take_turns_after(collision)
