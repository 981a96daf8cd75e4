"""Pairs of workers that stay alive, on seeded simulations through the real scheduler."""

import random
from dataclasses import replace
from unittest import mock

from ci_bench.measure import residents
from tests.measure.simulation import MEMORY, Side, check, normal

DEAR = Side(1, normal(0.003), normal(0.03), start_seconds=2)


def test_they_settle_noisy_set_ups_with_fewer_processes():
    rows, pool = check(DEAR, DEAR, cases=5, servers=False)
    with mock.patch.object(residents, "MOST_RESIDENT_PAIRS", 0):
        _, without = check(DEAR, DEAR, cases=5, servers=False)
    assert {row.verdict for row in rows} == {"same"}
    assert pool.now < without.now and len(pool.started) < len(without.started)
    assert {row.pairs for row in rows} <= set(range(5, len(pool.started) // 2 + 1))
    assert not pool.workers


def test_the_bias_of_a_process_is_no_change_however_often_it_is_visited():
    biased, rng = (
        replace(DEAR, process_error=normal(0.04), set_up_error=normal(0.002)),
        random.Random(0),
    )
    rows = [row for _ in range(15) for row in check(biased, biased, cases=2, rng=rng)[0]]
    assert not [row for row in rows if row.verdict in ("slower", "faster")]
    assert sum(row.interval[0] <= 1 <= row.interval[1] for row in rows) >= 0.9 * len(rows)


def test_quick_workers_are_not_kept():
    quick = replace(DEAR, start_seconds=0.1)
    assert check(quick, quick, cases=1)[1].most_workers == 2


def test_they_leave_room_in_memory():
    def most_workers(share):
        side = replace(DEAR, memory=int(share * MEMORY))
        return check(side, side, cases=1)[1].most_workers

    assert [most_workers(share) for share in (0.3, 0.11)] == [2, 6]


def test_a_case_that_fails_beside_them_is_no_error():
    colliding = replace(DEAR, collisions=0.1)
    rows, pool = check(colliding, colliding, cases=3)
    assert "error" not in {row.verdict for row in rows}
    assert not pool.workers
