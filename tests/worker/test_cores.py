"""Moving a worker to the core on which its pair is timed."""

import os

import pytest

from ci_bench.worker import core_and_heap as cores

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")


@pytest.fixture
def allowed():
    before = os.sched_getaffinity(0)
    yield before
    os.sched_setaffinity(0, before)


def test_it_passes_through_the_core_and_is_left_free(allowed, monkeypatch):
    def noting(pid, mask):
        set_affinity(pid, mask)
        seen.append(cores.current_core())

    set_affinity = os.sched_setaffinity
    monkeypatch.setattr(os, "sched_setaffinity", noting)
    for core in allowed:
        seen = []
        cores.move_to(core)
        assert (seen[0], os.sched_getaffinity(0)) == (core, allowed)


def test_a_benchmark_that_has_chosen_its_cores_keeps_them(allowed):
    os.sched_setaffinity(0, {min(allowed)})
    cores.move_to(min(allowed) + 1)
    assert (cores.current_core(), os.sched_getaffinity(0)) == (min(allowed), {min(allowed)})
