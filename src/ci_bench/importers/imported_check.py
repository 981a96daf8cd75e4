"""`import --base`: judge an imported run against the store."""

from ci_bench.check.check import ANCESTORS
from ci_bench.check.request import Request, base_settings, policy_of
from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.judge.stored import judge_stored
from ci_bench.model.comparison import Comparison
from ci_bench.model.run import Run
from ci_bench.store.baseline import find_baseline
from ci_bench.store.store import open_store


def check_imported(request: Request, head: Run, ref: str) -> Comparison:
    project = request.project
    repository = Repository.require(project.root)
    commit = repository.merge_base(ref)
    _require_current(repository, head)
    base, about_settings = base_settings(request, commit)
    with open_store(project.settings.store, project.home) as store:
        baseline = find_baseline(store, repository.ancestors(commit, ANCESTORS), head)
    tools = {one.backend for one in head.measurements}
    policy = policy_of(base)
    rows, caveats = judge_stored(head, baseline, policy, lambda old: old.backend in tools)
    return Comparison(
        method="stored",
        head=head,
        base_commit=commit,
        rows=rows,
        caveats=[*about_settings, *caveats, *head.caveats],
    )


def _require_current(repository: Repository, head: Run) -> None:
    """A file left over from another commit would pass for the change."""
    checkout = repository.resolve("HEAD")
    # A pull request is checked out as a merge, and some tools name its second parent.
    if head.commit not in (checkout, *repository.head_parents()[1:]):
        raise UsageError(
            f"the results are of commit {head.commit or 'unknown':.7}, not of the checkout, "
            f"{checkout!s:.7}; if they do measure it, give --commit HEAD"
        )
