"""Choosing the project's dependencies that the fork servers import once, for all workers."""

from collections.abc import Sequence

from ci_bench.measure.checkout import Checkout
from ci_bench.measure.listing import Inventory
from ci_bench.measure.pool import WorkerGroup, WorkerPool, import_timeout
from ci_bench.measure.worker import Stopped
from ci_bench.worker.dependencies import TryForForks

_SECONDS_WORTH_SAVING = 0.1
_MOST_TRIALS = 3
"""Each module that proves unfit spoils a worker, and the trial of the others starts again."""
_MOST_MODULES = 500
"""A request to a launcher must arrive in one piece."""


def preload_dependencies(pool: WorkerPool, head: Checkout, sides: Sequence[Inventory]) -> None:
    """Preload what every side imports. What only one does is part of the change."""
    own = [[one for one in side.dependencies if one["modules"]] for side in sides]
    seconds = min(max((one["seconds"] for one in side), default=0) for side in own)
    if seconds < _SECONDS_WORTH_SAVING or not pool.may_preload:
        return
    names = [[name for one in side for name in one["modules"]] for side in own]
    shared = [
        name
        for name in dict.fromkeys(names[0])
        if all(name in others for others in names)
        and len({side.modules.get(name) for side in sides}) == 1
    ]
    fit, variables = _fit_for_forks(pool, head, shared[:_MOST_MODULES])
    # The project may set a variable for a dependency to read on import, which would be too late.
    if all(variables.issuperset(one["variables"]) for side in own for one in side):
        pool.preload([], dependencies=fit)


def _fit_for_forks(
    pool: WorkerPool, checkout: Checkout, names: list[str]
) -> tuple[list[str], set[str]]:
    """Return the modules that forks can share, and the variables that importing them sets."""
    fit: list[str] = []
    variables: set[str] = set()
    for _ in range(_MOST_TRIALS):
        fit, variables = [], set()
        with WorkerGroup(pool, [checkout]) as group:
            [worker] = group.ready()
            for name in names:
                try:
                    changed = worker.ask(TryForForks(name), import_timeout(pool.settings))
                except Stopped:
                    changed = None
                if changed is None:
                    break
                fit, variables = [*fit, name], set(changed)
        if fit == names:
            break
        names = [name for name in names if name != names[len(fit)]]
    return fit, variables
