"""Choosing the project's dependencies that the fork servers import once, for all workers."""

from collections.abc import Mapping

from ci_bench.measure.checkout import Checkout
from ci_bench.measure.listing import Inventory
from ci_bench.measure.pool import WorkerGroup, WorkerPool, import_timeout
from ci_bench.measure.worker import Stopped, ask_all
from ci_bench.worker.dependencies import Tried, TryForForks

_SECONDS_WORTH_SAVING = 0.1
_MOST_TRIALS = 3
"""Each module that proves unfit spoils a worker, and the trial of the others starts again."""
_MOST_MODULES = 500
"""A request to a launcher must arrive in one piece."""


def preload_dependencies(pool: WorkerPool, sides: Mapping[Checkout, Inventory]) -> None:
    """Preload what every side imports. What only one does is part of the change."""
    own = [[one for one in side.dependencies if one["modules"]] for side in sides.values()]
    seconds = min(max((one["seconds"] for one in side), default=0) for side in own)
    if seconds < _SECONDS_WORTH_SAVING or not pool.may_preload:
        return
    names = [[name for one in side for name in one["modules"]] for side in own]
    shared = [
        name
        for name in dict.fromkeys(names[0])
        if all(name in others for others in names)
        and len({side.modules.get(name) for side in sides.values()}) == 1
    ]
    fit, variables = _fit_for_forks(pool, sides, shared[:_MOST_MODULES])
    # The project may set a variable for a dependency to read on import, which would be too late.
    if all(variables.issuperset(one["variables"]) for side in own for one in side):
        pool.preload([], dependencies=fit)


def _fit_for_forks(
    pool: WorkerPool, sides: Mapping[Checkout, Inventory], names: list[str]
) -> tuple[list[str], set[str]]:
    """Return the modules that forks can share, and the variables that importing them sets."""
    fit: list[str] = []
    variables: set[str] = set()
    for _ in range(_MOST_TRIALS):
        fit, variables = [], set()
        with WorkerGroup(pool, list(sides)) as group:
            workers = group.ready()
            for name in names:
                try:
                    replies = ask_all(workers, TryForForks(name), import_timeout(pool.settings))
                except Stopped:
                    break
                if not all(map(_is_as_listed, replies, sides.values())):
                    break
                fit = [*fit, name]
                variables = set.intersection(*(set(one["variables"]) for one in replies if one))
        if fit == names:
            break
        names = [name for name in names if name != names[len(fit)]]
    return fit, variables


def _is_as_listed(tried: Tried | None, side: Inventory) -> bool:
    """The project may block a module, or put its own copy ahead of the one that is installed."""
    return tried is not None and tried["modules"].items() <= side.modules.items()
