"""`prune`: thin the store's old raw samples."""

from datetime import datetime, timedelta, timezone

from ci_bench.config.project import Project
from ci_bench.store.pruning import Pruning, plan_pruning
from ci_bench.store.store import open_store


def prune(project: Project, keep_days: int, dry_run: bool) -> Pruning:
    with open_store(project.settings.store, project.home) as store:
        pruning = plan_pruning(store, datetime.now(timezone.utc) - timedelta(days=keep_days))
        if not dry_run:
            store.files.remove(pruning.paths, for_good=True)
    return pruning
