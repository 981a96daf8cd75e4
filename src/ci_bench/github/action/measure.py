"""Stage measure."""

import contextlib
import glob
import uuid
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from ci_bench.errors import ExitStatus, InfrastructureError, UsageError
from ci_bench.git.command import GitError
from ci_bench.git.origin import fetch
from ci_bench.git.repository import Repository
from ci_bench.github.action.commands import default_python, run_ci_bench
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.artifacts import pack_traces
from ci_bench.github.job import Job, PullRequest, new_folder
from ci_bench.model.comparison import Comparison, head_of
from ci_bench.model.files import read_result, serialise, write_whole
from ci_bench.model.run import Run


def measure(inputs: Inputs, job: Job) -> Path:
    """Returns the results, whatever their verdict, in a new folder that is fit to upload."""
    # A name of its own, so that the artifacts of several jobs can share a folder.
    output = new_folder("results") / f"{uuid.uuid4().hex}.json"
    base = find_base(inputs, job)
    if inputs.only_imports:
        return _saved_by(import_line(inputs, base, inputs.runner, output), output)
    traces = new_folder("traces")
    _saved_by(command_line(inputs, base, output, traces), output, default_python())
    pack_traces(traces, output.parent)
    if inputs.imported:
        own, other = read_result(output), new_folder("import") / "run.json"
        _saved_by(import_line(inputs, base, head_of(own).runner, other), other)
        write_whole(output, serialise(joined(own, read_result(other))))
    return output


def _saved_by(
    arguments: Sequence[str], output: Path, environment: Mapping[str, str] | None = None
) -> Path:
    status = run_ci_bench(arguments, environment)
    # A command that a signal ended saves what it has, which is no verdict.
    if status not in list(ExitStatus) or not output.exists():
        failure = UsageError if status == ExitStatus.USAGE else InfrastructureError
        work = "importing" if arguments[0] == "import" else "measuring"
        raise failure(f"{work} ended with status {status} and no results; the log says why")
    return output


def command_line(inputs: Inputs, base: str | None, output: Path, traces: Path) -> list[str]:
    options = [f"--output={output}", *inputs.measuring_flags]
    if base is None:
        return ["run", *options, *inputs.args]
    options += [f"--base={base}", f"--store={inputs.store}", f"--traces={traces}"]
    return ["check", *options, *inputs.check_args, *inputs.args]


def find_base(inputs: Inputs, job: Job) -> str | None:
    if job.event_name == "pull_request_target":
        raise UsageError(
            "pull_request_target would hand a write token to the code being measured: "
            "run on pull_request"
        )
    pull_request = job.event.pull_request
    if inputs.base:
        return fetched(Repository.require(Path.cwd()), inputs.base)
    if pull_request is None:
        return None
    repository = Repository.require(Path.cwd())
    base = base_commit(repository, job, pull_request)
    if repository.resolve("HEAD") in (base, pull_request.base.sha):
        raise UsageError("this job checked out base, so there is no change to measure")
    return base


def base_commit(repository: Repository, job: Job, pull_request: PullRequest) -> str:
    """The first parent of GitHub's merge commit, even where the job checked head out instead.

    The event's `base.sha` can be stale, which would blame the pull request for others' commits.
    HEAD's own first parent will not do either: head can be a merge too.
    """
    if not job.ref.startswith("refs/pull/"):  # Already merged, so there is no merge commit.
        return pull_request.base.sha
    if repository.resolve("HEAD") == job.commit:
        parents = repository.head_parents()
        return parents[0] if len(parents) == 2 else pull_request.base.sha
    first_parent = f"{job.commit}^1"
    if repository.resolve(first_parent) is None:
        # GitHub replaces the merge commit when base moves; the event's base remains.
        with contextlib.suppress(GitError):
            _fetch_with_parents(repository, job.commit)
    return repository.resolve(first_parent) or pull_request.base.sha


def fetched(repository: Repository, ref: str) -> str:
    """The commit of a ref that someone typed, which a job's checkout seldom has.

    Unlike for `Lineage.find`, origin's beats the checkout's, which on a reused runner may be old.
    It can also be one that only this checkout can tell, such as HEAD~3.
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


def import_line(inputs: Inputs, base: str | None, runner: str, output: Path) -> list[str]:
    options = [f"--output={output}", *[f"--runner={runner}"] * bool(runner)]
    if base is not None:
        options += [f"--base={base}", f"--store={inputs.store}"]
        options += _judging_flags(inputs.check_args)
    return ["import", *options, *_with_files_found(inputs.imported)]


def joined(own: Run | Comparison, imported: Run | Comparison) -> Run | Comparison:
    """As one result, which is all that a job's artifact may hold."""
    first, second = head_of(own), head_of(imported)
    head = first.model_copy(
        update={
            "measurements": first.measurements + second.measurements,
            "fingerprints": first.fingerprints | second.fingerprints,
            "caveats": first.caveats + second.caveats,
        }
    )
    if isinstance(own, Run):
        return head
    assert isinstance(imported, Comparison)
    caveats = own.caveats + [one for one in imported.caveats if one not in own.caveats]
    return own.model_copy(
        update={"head": head, "rows": own.rows + imported.rows, "caveats": caveats}
    )


def _judging_flags(check_args: Sequence[str]) -> list[str]:
    """Those of `check` that `import` has too. A fleet's runners share the false alarm rate."""
    names = ("--runners", "--threshold")
    return [
        word
        for before, word in pairwise(["", *check_args])
        if before in names or word.partition("=")[0] in names
    ]


def _with_files_found(words: Sequence[str]) -> list[str]:
    """asv and pytest-benchmark choose their files' names. The value of a flag stays as it is."""
    expanded = []
    for before, word in pairwise(["", *words]):
        is_value = before.startswith("--") and "=" not in before
        # Path.glob takes no absolute pattern.
        found = [] if is_value else sorted(glob.glob(word, recursive=True))  # noqa: PTH207
        expanded += found or [word]
    return expanded
