"""The timer, against an asynchronous device and a clock that only the test moves."""

import asyncio
import contextlib
import sys
import time
import weakref

import pytest

from ci_bench import Call, Metric
from ci_bench.worker.backends import Backend
from ci_bench.worker.devices.cpu import Cpu
from ci_bench.worker.frameworks.registry import PYTHON
from ci_bench.worker.timer import Timer


class AsynchronousDevice(Backend):
    now = queued = 0.0

    def __init__(self):
        super().__init__(PYTHON, Cpu(0))
        self.synchronise = self.wait

    def launch(self, seconds):
        self.queued += seconds

    def wait(self):
        self.now, self.queued = self.now + self.queued, 0.0


@pytest.fixture
def device(monkeypatch):
    device = AsynchronousDevice()
    monkeypatch.setattr("ci_bench.worker.timer.perf_counter", lambda: device.now)
    return device


def test_timing_waits_for_the_work_and_not_for_the_set_up(device):
    device.launch(100)
    timer = Timer(device, Call(lambda: device.launch(2)))
    assert timer.first_call()[0] == 2
    device.launch(100)
    assert timer.sample(5) == (2, {})


def test_resets_and_metrics_are_not_timed(device):
    def rate(result, seconds):
        device.launch(100)
        return 10 / seconds

    metric = Metric("rate", rate, unit="/s", higher_is_better=True)
    call = Call(lambda: device.launch(2), reset=lambda: device.launch(100), metrics=[metric])
    timer = Timer(device, call)
    assert timer.first_call()[0] == 2
    assert [timer.sample(3) for _ in range(2)] == [(2, {"rate": 5})] * 2


def test_a_generator_is_run_to_its_end(device):
    timer = Timer(device, Call(lambda: (device.launch(1) for _ in range(3))))
    timer.first_call()
    assert timer.sample(2)[0] == 3


def test_only_the_last_result_lives_and_until_the_clock_stops(device):
    class Result:
        pass

    living, at_each_call, at_each_wait = weakref.WeakSet(), [], []

    def call():
        at_each_call.append(len(living))
        living.add(result := Result())
        return result

    timer = Timer(device, Call(call))
    timer.first_call()
    device.synchronise = lambda: at_each_wait.append(len(living))
    timer.sample(50)
    assert (set(at_each_call), at_each_wait) == ({0}, [0, 1])


@contextlib.contextmanager
def frozen_time():
    """Rebind the clocks in every module, as freezegun does."""
    clocks = time.perf_counter, time.monotonic
    with pytest.MonkeyPatch.context() as patches:
        for module in list(sys.modules.values()):
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if any(value is clock for clock in clocks):
                    patches.setattr(module, name, lambda: 1000.0)
        yield


def test_freezing_time_does_not_reach_the_clock():
    with frozen_time():
        for function in (lambda: time.sleep(0.002), lambda: asyncio.sleep(0.002)):
            timer = Timer(Backend(PYTHON, Cpu(0)), Call(function))
            assert min(timer.first_call()[0], timer.sample(2)[0]) > 0.001
