"""What the timer adds to each call, over a loop written by hand. Exits 1 past the target."""

import argparse
import statistics
import sys
import timeit
from collections.abc import Callable

import mlx.core as mx

from ci_bench import Call
from ci_bench.worker.backends import open_backend
from ci_bench.worker.timer import Timer

TARGET_SECONDS = 1e-6
CALLS = 2000


def added_seconds(timer: Timer, by_hand: timeit.Timer, rounds: int) -> tuple[float, float]:
    """The harness's time for one call, and how much of it the loop by hand does not need."""
    timer.first_call()
    pairs = [(timer.sample(CALLS)[0], by_hand.timeit(CALLS) / CALLS) for _ in range(rounds)]
    return (
        statistics.median(ours for ours, _ in pairs),
        statistics.median(ours - theirs for ours, theirs in pairs),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    rounds = parser.parse_args().rounds
    ready = mx.zeros(1)  # Evaluated by the first call, so that no device work hides the overhead.
    functions: dict[str, Callable[..., object]] = {"bare": lambda: ready, "given": lambda x: x}
    names = {**functions, "x": ready, "evaluate": mx.eval}
    largest = 0.0
    for backend, framework, statement in [
        ("cpu", "torch", "{}"),
        ("mlx_cpu", "mlx", "evaluate({})"),
    ]:
        for label, call, written in [
            ("a callable", Call(functions["bare"]), "bare()"),
            ("a Call with args", Call(functions["given"], args=(ready,)), "given(x)"),
        ]:
            timer = Timer(open_backend(backend, framework, 0), call)
            by_hand = timeit.Timer(statement.format(written), globals=names)
            total, added = added_seconds(timer, by_hand, rounds)
            print(f"{backend}, {label}: {total * 1e9:.0f} ns a call, {added * 1e9:+.0f} ns added")
            largest = max(largest, added)
    met = largest < TARGET_SECONDS
    print(f"target of {TARGET_SECONDS * 1e6:g} µs: {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
