"""Telling a thread that works between calls from one that only exists."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ci_bench.worker.busy_threads import ThreadWatch


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def test_a_pool_that_works_only_within_calls_is_not_busy():
    watch = ThreadWatch()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(burn, 0.02).result()
        with watch.idle():
            time.sleep(0.02)
        assert not watch.finds_busy_thread()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells each thread's CPU time")
def test_work_that_is_handed_off_is_seen_even_once_it_is_done():
    watch = ThreadWatch()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with watch.idle():
            pool.submit(burn, 0.1).result()
        assert watch.finds_busy_thread()
