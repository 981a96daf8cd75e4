"""Listing a project's cases in a real worker, without measuring them."""

import contextlib

from ci_bench.config.project import Project
from ci_bench.measure.listing import take_inventory
from ci_bench.measure.pool import WorkerPool
from ci_bench.measure.progress import Progress
from ci_bench.measure.selection import Selection


@contextlib.contextmanager
def listed(root, sweep=None, paths=(".",)):
    """Yield a pool, and the inventory of the working tree."""
    with WorkerPool(Project.find(root), sweep or {}, Progress()) as pool:
        files = Selection(paths).files(root)
        yield pool, take_inventory(pool, pool.working_tree, files)


def cases_in(root, sweep=None):
    """Return the cases by title."""
    with listed(root, sweep) as (_, inventory):
        assert not [one.stop for one in inventory.listings.values() if one.stop]
        return {one.case.title: one.case for one in inventory.cases}
