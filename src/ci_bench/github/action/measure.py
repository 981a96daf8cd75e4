"""Stage measure, which runs the project's code and imports other tools' results.

With a base to compare with, it runs `ci-bench check`, and without one `ci-bench run`.
"""

import contextlib
import glob
import uuid
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from ci_bench.errors import ExitStatus, UsageError
from ci_bench.git.command import GitError
from ci_bench.git.origin import fetch
from ci_bench.git.repository import Repository
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.action.processes import command_error, run_ci_bench
from ci_bench.github.action.project_environment import prepare_python
from ci_bench.github.action.workspace import require_checkout
from ci_bench.github.artifacts import pack_traces
from ci_bench.github.job import Job, PullRequest, new_folder
from ci_bench.model.comparison import Comparison, head_of
from ci_bench.model.files import read_result, serialise, write_whole
from ci_bench.model.run import Run


def measure(inputs: Inputs, job: Job) -> Path:
    """Measure, and return the result file, whatever its verdict, in a new folder to upload."""
    # The name is unique, so that several jobs' artifacts can be downloaded into one folder.
    output = new_folder("results") / f"{uuid.uuid4().hex}.json"
    if inputs.base or job.event_name in ("pull_request", "merge_group", "push"):
        require_checkout()
    base = find_base(inputs, job)
    variables = prepare_python(inputs.install)
    if inputs.only_imports:
        _import(inputs, base, inputs.runner, output)
        return output
    traces = new_folder("traces")
    status = run_ci_bench(command_line(inputs, base, output, traces), variables)
    _require_results("measuring", status, output)
    pack_traces(traces, output.parent)
    if inputs.imported:
        own, imported = read_result(output), new_folder("import") / "run.json"
        _import(inputs, base, head_of(own).runner, imported)
        write_whole(output, serialise(_combine(own, read_result(imported))))
    return output


def _require_results(activity: str, status: int, output: Path) -> None:
    # A command that a signal ends still saves what it has, but partial results are no verdict.
    if status not in list(ExitStatus) or not output.exists():
        raise command_error(activity, status, lacking="results")


def command_line(inputs: Inputs, base: str | None, output: Path, traces: Path) -> list[str]:
    options = [f"--output={output}", *inputs.measuring_flags]
    if base is None:
        return ["run", *options, *inputs.args]
    options += [f"--base={base}", f"--store={inputs.store}", f"--traces={traces}"]
    return ["check", *options, *inputs.check_args, *inputs.args]


def find_base(inputs: Inputs, job: Job) -> str | None:
    """Return the input `base`, or else that of the pull request or the merge queue, if any."""
    if job.event_name == "pull_request_target":
        raise UsageError(
            "pull_request_target would hand a write token to the code being measured: "
            "run on pull_request"
        )
    pull_request = job.event.pull_request
    if inputs.base:
        return _fetch_base(Repository.require(Path.cwd()), inputs.base)
    if group := job.event.merge_group:
        # This is the pull request ahead in the queue, so each answers only for its own change.
        return _fetch_base(Repository.require(Path.cwd()), group.base_sha)
    if pull_request is None:
        return None
    repository = Repository.require(Path.cwd())
    base = base_commit(repository, job, pull_request)
    if repository.resolve("HEAD") in (base, pull_request.base.sha):
        raise UsageError("this job checked out base, so there is no change to measure")
    return base


def base_commit(repository: Repository, job: Job, pull_request: PullRequest) -> str:
    """Return the first parent of GitHub's merge commit, even if the job checked out head.

    The event's `base.sha` can be stale, which would blame the pull request for others' commits.
    HEAD's own first parent will not do either: head can be a merge too.
    """
    if not job.is_on_merge_commit:  # The pull request has been merged already.
        return pull_request.base.sha
    if repository.resolve("HEAD") == job.commit:
        parents = repository.head_parents()
        return parents[0] if len(parents) == 2 else pull_request.base.sha
    first_parent = f"{job.commit}^1"
    if repository.resolve(first_parent) is None:
        # The fetch can fail, because GitHub replaces the merge commit when base moves.
        with contextlib.suppress(GitError):
            _fetch_with_parents(repository, job.commit)
    return repository.resolve(first_parent) or pull_request.base.sha


def _fetch_base(repository: Repository, ref: str) -> str:
    """Fetch the ref that the input `base` names, which a job's checkout seldom has.

    Origin's commit is preferred to the checkout's, which may be old on a reused runner. A ref that
    only the checkout can resolve, such as HEAD~3, is returned as it is.
    """
    if ref.startswith("-") or ":" in ref:
        raise UsageError(f"input base is not a branch, tag or commit: {ref!r}")
    if ref.startswith("HEAD"):
        return ref
    try:
        _fetch_with_parents(repository, ref, "--write-fetch-head")
    except GitError as error:
        if known := repository.resolve(ref):
            return known
        raise UsageError(
            f"input base, {ref}, is no branch, tag or whole commit id of origin ({error})"
        ) from error
    return repository.resolve("FETCH_HEAD") or ref


def _fetch_with_parents(repository: Repository, ref: str, *options: str) -> None:
    depth = ["--depth=2"] if repository.is_shallow() else []
    fetch(repository.root, [ref], *depth, *options)


def _import(inputs: Inputs, base: str | None, runner: str, output: Path) -> None:
    """Run `ci-bench import` on the files that the input `import` names."""
    options = [f"--output={output}"]
    if runner:
        options.append(f"--runner={runner}")
    if base is not None:
        options += [f"--base={base}", f"--store={inputs.store}"]
        options += _judging_flags(inputs.check_args)
    status = run_ci_bench(["import", *options, *_expand_globs(inputs.imported)])
    _require_results("importing", status, output)


def _combine(own: Run | Comparison, imported: Run | Comparison) -> Run | Comparison:
    """Combine the two results, since a job's artifact may hold only one."""
    own_run, imported_run = head_of(own), head_of(imported)
    head = own_run.model_copy(
        update={
            "measurements": own_run.measurements + imported_run.measurements,
            "fingerprints": own_run.fingerprints | imported_run.fingerprints,
            "caveats": own_run.caveats + imported_run.caveats,
        }
    )
    if isinstance(own, Run):
        return head
    assert isinstance(imported, Comparison)
    caveats = own.caveats + [caveat for caveat in imported.caveats if caveat not in own.caveats]
    # Another tool's benchmarks may have run any function.
    combined = {"rows": own.rows + imported.rows, "caveats": caveats, "not_benchmarked": None}
    return own.model_copy(update={"head": head, **combined})


def _judging_flags(check_args: Sequence[str]) -> list[str]:
    """Pick the flags of `check` that `import` has too, so that both judge by the same rules."""
    names = ("--runners", "--threshold")
    return [
        word
        for before, word in pairwise(["", *check_args])
        if before in names or word.partition("=")[0] in names
    ]


def _expand_globs(words: Sequence[str]) -> list[str]:
    """Expand the patterns among the arguments, but not in the value of a flag.

    Patterns are needed because asv and pytest-benchmark choose the names of their files.
    """
    expanded = []
    for before, word in pairwise(["", *words]):
        is_value = before.startswith("--") and "=" not in before
        # Path.glob takes no absolute pattern.
        found = [] if is_value else sorted(glob.glob(word, recursive=True))  # noqa: PTH207
        expanded += found or [word]
    return expanded
