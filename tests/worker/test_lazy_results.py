"""Whatever a result leaves to do is timed. The clock counts units of work."""

import asyncio
import collections
import dataclasses
import io
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ci_bench import Call, Metric
from ci_bench.worker import draining
from ci_bench.worker.backends import Backend
from ci_bench.worker.devices.cpu import Cpu
from ci_bench.worker.frameworks.registry import PYTHON
from ci_bench.worker.timer import Timer

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")

Pair = collections.namedtuple("Pair", "name rows")
DONE = []


@pytest.fixture(autouse=True)
def counting_clock(monkeypatch):
    DONE.clear()
    for module in ("timer", "draining"):
        monkeypatch.setattr(f"ci_bench.worker.{module}.perf_counter", lambda: len(DONE))


def timer_of(function, **options):
    return Timer(Backend(PYTHON, Cpu(0)), Call(function, **options))


def rows(count=3):
    for row in range(count):
        DONE.append(row)
        yield row


async def async_rows():
    for row in rows():
        await asyncio.sleep(0)
        yield row


async def later(function):
    await asyncio.sleep(0)
    return function()


class Restarting:
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        self.rows = rows(self.count)
        return self

    def __next__(self):
        return next(self.rows)


@dataclasses.dataclass(frozen=True, slots=True)
class Response:
    stream: object


@pytest.mark.parametrize(
    "function",
    [
        rows,
        lambda: itertools.islice(rows(9), 3),
        lambda: enumerate(rows()),
        lambda: Restarting(3),
        lambda: (1, [{"rows": rows()}]),
        lambda: [*range(500), rows()],
        lambda: Pair("a", rows()),
        lambda: Response(rows()),
        lambda: (rows(1) for _ in range(3)),
        async_rows,
        lambda: later(lambda: list(rows())),
        lambda: later(rows),
        lambda: later(lambda: later(async_rows)),
        lambda: {"a": later(lambda: rows(1)), "b": rows(2)},
    ],
)
def test_every_lazy_result_is_run_to_its_end(function):
    timer = timer_of(function)
    assert [timer.first_call()[0], timer.sample(1)[0], timer.sample(4)[0]] == [3, 3, 3]


def test_futures_are_waited_for_and_their_errors_raised():
    def work():
        time.sleep(0.002)
        DONE.append(0)

    with ThreadPoolExecutor(1) as pool:
        timer = timer_of(lambda: [pool.submit(work) for _ in range(3)])
        assert all(future.done() for future in timer.first_call()[1])
        assert timer.sample(2)[0] == 3
        with pytest.raises(ZeroDivisionError):
            timer_of(lambda: pool.submit(lambda: 1 / 0)).first_call()


def test_what_a_future_gives_is_run_to_its_end_too():
    with ThreadPoolExecutor(1) as pool:
        timer = timer_of(lambda: [pool.submit(rows), pool.submit(rows)])
        assert timer.first_call() == (6, [[0, 1, 2], [0, 1, 2]])
        assert timer.sample(2)[0] == 6


def test_a_task_runs_on_its_own_loop():
    loop = asyncio.new_event_loop()
    timer = timer_of(lambda: loop.create_task(later(lambda: list(rows()))))
    assert (timer.first_call(), timer.sample(2)[0]) == ((3, [0, 1, 2]), 3)
    loop.close()


def test_a_coroutine_is_timed_from_inside_an_async_test():
    async def test():
        timer = timer_of(async_rows)
        timer.first_call()
        seconds = timer.sample(2)[0]
        await asyncio.sleep(0)
        return seconds

    assert asyncio.run(test()) == 3


@pytest.mark.parametrize("lazy", [rows, async_rows, lambda: [rows()]])
def test_a_result_that_is_lazy_only_later_never_gives_a_short_sample(lazy):
    calls = itertools.count()
    timer = timer_of(lambda: lazy() if next(calls) else list(rows()))
    assert (timer.first_call()[0], timer.sample(5)[0]) == (3, 3)


def test_an_ordinary_result_adds_nothing_to_the_step():
    def function():
        return {"a": [1, (2, Response(3))]}

    timer = timer_of(function)
    timer.first_call()
    timer.sample(2)
    assert timer.lazy.finishing(function) is function


def test_a_metric_can_use_the_result_as_a_list_or_as_the_iterator():
    def read(result, seconds):
        return len(result[0]) + next(result[0]) + sum(result[0]) + result[0].count(1)

    metric = Metric("total", read, unit="", higher_is_better=True)
    timer = timer_of(lambda: (Restarting(200),), metrics=[metric])
    timer.first_call()
    assert timer.sample(2) == (200, {"total": 200 + 0 + sum(range(200)) + 1})


@pytest.mark.parametrize("wrap", [lambda it: it, lambda it: (1, it), Response])
def test_an_iterator_that_the_benchmark_reuses_is_left_alone(wrap):
    batches = rows(100)

    def step():
        next(batches)
        return wrap(batches)

    timer = timer_of(step)
    assert [timer.first_call()[0], timer.sample(3)[0], timer.sample(3)[0]] == [1, 1, 1]
    assert timer.lazy.reuses_iterator


def test_a_new_iterator_is_drained_even_if_the_library_keeps_it():
    kept = {}

    def stream():
        kept["current"] = rows()
        return kept["current"]

    timer = timer_of(stream)
    timer.first_call()
    assert (timer.sample(2)[0], timer.lazy.reuses_iterator) == (3, False)


def test_a_file_is_not_read():
    timer = timer_of(lambda: io.StringIO("a\nb\n"))
    assert (timer.first_call()[1].read(), timer.result().read()) == ("a\nb\n",) * 2


@pytest.mark.parametrize("is_async", [False, True])
def test_an_endless_iterator_is_given_up_and_then_timed_on_its_first_items(is_async):
    async def endless():
        for row in rows(10**12):
            yield row

    timer = timer_of(endless if is_async else lambda: rows(10**12))
    assert timer.first_call()[1] == list(range(100))
    assert timer.lazy.drain.gave_up_after > 100
    assert timer.sample(2)[0] == 100
    timer.lazy.drain.limit(5000)
    assert timer.sample(2)[0] == 5000


def test_items_past_the_limit_on_memory_are_timed_but_not_kept(monkeypatch):
    monkeypatch.setattr(draining.Drain, "_memory_levels", lambda self: (len(DONE) * 2**24, 0))
    timer = timer_of(lambda: rows(300))
    seconds, kept = timer.first_call()
    assert (seconds, timer.sample(1)[0]) == (300, 300)
    assert len(timer.result()) == len(kept) < 150
