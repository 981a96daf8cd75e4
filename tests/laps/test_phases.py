"""Laps in the worker's timer, on an asynchronous device and a clock that only the test moves."""

import asyncio
import enum
import itertools
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci_bench import Call, Metric, lap
from ci_bench.measure.laps import phase_samples
from ci_bench.worker.backends import open_backend
from ci_bench.worker.laps import MOST_LAPS
from ci_bench.worker.timer import Timer
from tests.worker.test_timer import AsynchronousDevice, device  # noqa: F401

pytestmark = pytest.mark.usefixtures("device")


@pytest.fixture
def gpu(request):
    return request.getfixturevalue("device")


def phases_of(gpu, function, calls=3, **options):
    timer = Timer(gpu, Call(function, **options))
    timer.first_call()
    first = timer.phases
    seconds, _ = timer.sample(calls)
    assert (first, sum(timer.phases.values())) == (timer.phases, seconds)
    return timer.phases


def two_phases(gpu):
    def call():
        gpu.launch(2)
        lap("first token")
        gpu.launch(5)

    return call


def test_a_lap_waits_for_the_device_and_the_remainder_is_rest(gpu):
    assert phases_of(gpu, two_phases(gpu)) == {"first token": 2, "rest": 5}


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "rest"]), st.integers(0, 9)), min_size=1))
def test_laps_of_one_name_add_up_in_any_order(steps):
    gpu, expected = AsynchronousDevice(), {"rest": 1}
    for name, seconds in steps:
        expected[name] = expected.get(name, 0) + seconds

    def call():
        for name, seconds in steps:
            gpu.launch(seconds)
            lap(name)
        gpu.launch(1)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ci_bench.worker.timer.perf_counter", lambda: gpu.now)
        assert phases_of(gpu, call) == expected


def test_a_lap_outside_a_timed_call_does_nothing(gpu):
    def untimed(*_):
        gpu.launch(100)
        before = gpu.now
        lap("untimed")
        lap(None)
        assert gpu.now == before
        return 1

    untimed()
    metric = Metric("one", untimed, unit="", higher_is_better=True)
    found = phases_of(gpu, two_phases(gpu), reset=untimed, metrics=[metric])
    untimed()
    assert found == {"first token": 2, "rest": 5}


def test_a_call_that_raises_leaves_no_lap_running(gpu):
    with pytest.raises(ZeroDivisionError):
        Timer(gpu, Call(lambda: 1 / 0)).first_call()
    gpu.launch(1)
    lap("late")
    assert gpu.queued == 1


def test_without_laps_a_batch_waits_only_at_its_ends(gpu):
    timer, waits = Timer(gpu, Call(lambda: None)), []
    timer.first_call()
    gpu.synchronise = lambda: waits.append(1)
    timer.sample(50)
    assert (len(waits), timer.phases) == (2, {})


def test_generators_and_coroutines_have_laps(gpu):
    def stream():
        yield gpu.launch(2)
        lap("first token")
        yield gpu.launch(4)

    def eager_then_lazy():
        gpu.launch(1)
        return stream()

    async def coroutine():
        await asyncio.sleep(0)
        two_phases(gpu)()

    assert phases_of(gpu, eager_then_lazy) == {"first token": 3, "rest": 4}
    assert phases_of(gpu, coroutine) == {"first token": 2, "rest": 5}


def test_a_lap_on_another_thread_ends_the_phase_under_way(gpu):
    with ThreadPoolExecutor(1) as pool:
        assert phases_of(gpu, lambda: pool.submit(two_phases(gpu))) == {"first token": 2, "rest": 5}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_does_not_touch_the_device(gpu):
    def in_the_child():
        gpu.launch(1)
        lap("child")
        assert gpu.queued == 1

    def call():
        child = multiprocessing.get_context("fork").Process(target=in_the_child)
        child.start()
        child.join()
        return child.exitcode

    assert Timer(gpu, Call(call)).first_call()[1] == 0


def test_a_lap_that_first_comes_within_a_batch_is_timed_call_by_call(gpu):
    numbers = itertools.count()

    def call():
        gpu.launch(2)
        if next(numbers) % 4 == 3:
            lap("flush")
        gpu.launch(1)

    timer = Timer(gpu, Call(call))
    timer.first_call()
    assert (timer.sample(4)[0], timer.phases) == (3, {"flush": 0.5, "rest": 2.5})


def test_a_sample_without_a_phase_has_zero_for_it():
    taken = [{"seconds": 3}, {"seconds": 3, "phases": {"flush": 2, "rest": 1}}]
    assert phase_samples(taken) == {"flush": [0, 2], "rest": [3, 1]}


def test_a_lap_that_is_not_kept_counts_to_the_next_and_waits_for_nothing(gpu):
    def call():
        gpu.launch(1)
        lap("tokenise")
        assert gpu.queued == 1
        two_phases(gpu)()

    timer = Timer(gpu, Call(call))
    timer.laps.keep_only(["first token"])
    timer.first_call()
    assert timer.phases == {"first token": 3, "rest": 5}
    assert timer.laps.names == ["tokenise", "first token"]


def test_a_member_of_an_enum_names_a_lap_by_its_value(gpu):
    phase = enum.Enum("Phase", {"PREFILL": "prefill"}, type=str)
    assert [(type(name), name) for name in phases_of(gpu, lambda: lap(phase.PREFILL))] == [
        (str, "rest"),
        (str, "prefill"),
    ]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ([[1.0]], "list for a name"),
        ([" "], "printable"),
        (["a\nb"], "printable"),
        (["a" * 101], "1 to 100"),
        (["speed"], "both named 'speed'"),
        ([f"token {number}" for number in range(MOST_LAPS + 1)], "one name in a loop"),
    ],
)
def test_a_bad_name_is_an_error_that_says_why(gpu, names, words):
    speed = Metric("speed", max, unit="", higher_is_better=True)
    with pytest.raises((TypeError, ValueError), match=words):
        Timer(gpu, Call(lambda: list(map(lap, names)), metrics=[speed])).first_call()


def test_a_lap_computes_the_mlx_arrays_that_it_is_given_and_no_others():
    mx = pytest.importorskip("mlx.core")
    grown = []

    def call():
        given, other = mx.arange(2**20) + 1, mx.arange(2**22) + 1
        before = mx.get_active_memory()
        lap("prefill", {"cache": [given]})
        grown.append(round((mx.get_active_memory() - before) / given.nbytes))
        return other

    Timer(open_backend("mlx_cpu", "mlx", 0), Call(call)).first_call()
    assert grown == [1]


def test_a_compiled_mlx_call_has_no_laps():
    mx = pytest.importorskip("mlx.core")

    def call(x):
        lap("half", y := x + 1)
        return y.sum()

    timer = Timer(open_backend("mlx_cpu", "mlx", 0), Call(call, args=(mx.ones(4),)), compiled=True)
    assert timer.first_call()[1].item() == 8
    timer.sample(2)
    assert (timer.phases, timer.laps.names) == ({}, [])


def test_torch_compiles_each_phase_once_and_keeps_the_laps(gpu):
    torch, graphs = pytest.importorskip("torch"), []

    def counting(graph, inputs):
        graphs.append(graph)
        return graph

    @torch.compile(backend=counting)
    def call(x):
        lap("first", y := x + 1)
        return y * 2

    for _ in range(2):  # A shared model meets a new timer in each set-up.
        assert phases_of(gpu, call, args=(torch.ones(4),)).keys() == {"first", "rest"}
    assert len(graphs) == 2
