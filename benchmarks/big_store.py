"""Make a repository with years of made-up runs.

    python -m benchmarks.big_store FOLDER [--runs 10000] [--cases 100] [--branch]

Each commit of `main` has one run, the newest from today. A case has its own run-to-run noise, of
0.5% to 4%, and a spike in one run of 200. A few commits make some cases lastingly slower or faster.
The summaries are full size. The raw files are empty runs: only their names cost a reader anything.
"""

import argparse
import json
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import chain
from pathlib import Path

import numpy as np

from ci_bench.git.command import git
from ci_bench.model.files import serialise
from ci_bench.model.run import Case, Measurement, Run
from ci_bench.model.summary import SeriesSummary, summarise
from ci_bench.store.store import RUNS, SUMMARIES, RunKey, digest_runner, open_store

RUNNER = "gpu-box"
BRANCH = "ci-bench-data"
FINGERPRINTS = {"cuda/torch": {"os": "Linux", "gpu": "NVIDIA L4", "driver": "570", "torch": "2.8"}}
WORKERS = 5
BETWEEN_RUNS = timedelta(hours=3)
STEP_RATIOS = (1.25, 0.8, 1.15, 1.5, 1.2)
SPIKE_RATE = 0.005


@dataclass(frozen=True)
class Step:
    commit: str
    """The first at the new level."""
    case_ids: list[str]
    ratio: float


@dataclass(frozen=True)
class BigStore:
    root: Path
    """The repository, with `main` checked out."""
    store: str
    """For `--store`, or `open_store(store, root)`."""
    commits: list[str]
    """Oldest first."""
    cases: list[Case]
    steps: list[Step]

    def head(self) -> Run:
        """What a check would look a baseline up for."""
        measurements = [Measurement(case=case, backend="cuda") for case in self.cases]
        return Run(runner=RUNNER, fingerprints=FINGERPRINTS, measurements=measurements)


def make_store(
    folder: Path, runs: int, cases: int, seed: int = 0, *, branch: bool = False
) -> BigStore:
    """`folder` becomes the repository. The store is `.ci-bench` in it, or else a branch of it."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "--initial-branch=main")
    today = datetime.now(timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)
    times = [today - BETWEEN_RUNS * age for age in reversed(range(runs))]
    commits = _make_commits(folder, times)
    made = [_case(number) for number in range(cases)]
    random = np.random.default_rng(seed)
    seconds = _noisy_seconds(random, runs, cases)
    steps = []
    for number, ratio in enumerate(STEP_RATIOS, 1):
        at = runs * number // len(STEP_RATIOS) - runs // 20 - 1
        moved = sorted(random.choice(cases, max(1, cases // 20), replace=False))
        seconds[at:, moved] *= ratio
        steps.append(Step(commits[at], [made[index].id for index in moved], ratio))

    big = BigStore(folder, f"branch:{BRANCH}" if branch else ".ci-bench", commits, made, steps)
    files = _files(big, times, seconds)
    with open_store(big.store, folder) as store:
        # The store itself writes the first file, and with it whatever marks a store.
        store.files.create(dict([next(files)]))
    if branch:
        start = _commit_header(BRANCH, today, "Record runs") + f"from {BRANCH}^0\n".encode()
        _fast_import(folder, chain([start], (_file_command(*file) for file in files)))
    else:
        for path, content in files:
            (folder / big.store / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / big.store / path).write_bytes(content)
    return big


def _case(number: int) -> Case:
    file, name = f"benchmarks/bench_part_{number // 20}.py", f"kernel_{number // 4}"
    size = 256 << number % 4
    return Case(
        id=f"{file}::{name}[size={size}]",
        file=file,
        line=10 + number % 20 // 4 * 8,
        benchmark=name,
        params={"size": size},
        framework="torch",
        source_hash=f"{number // 4:016x}",
        numbers_hash=f"{number // 4:016x}",
    )


def _noisy_seconds(random: np.random.Generator, runs: int, cases: int) -> np.ndarray:
    """By run, case and worker."""
    logs = random.uniform(np.log(1e-5), np.log(0.1), cases)
    logs = logs + random.normal(0, random.uniform(0.005, 0.04, cases), (runs, cases))
    logs += (random.random((runs, cases)) < SPIKE_RATE) * random.uniform(0.2, 0.7, (runs, cases))
    return np.exp(logs[..., None] + random.normal(0, 0.01, (runs, cases, WORKERS)))


def _files(
    big: BigStore, times: list[datetime], seconds: np.ndarray
) -> Iterator[tuple[str, bytes]]:
    """A template takes the numbers, since a million models would take minutes to build."""
    blanks = [SeriesSummary(case=case, backend="cuda").model_dump_json() for case in big.cases]
    numbers = f'"seconds":[{",".join(["%.13e"] * WORKERS)}]'
    template = f'"series":[{",".join(blanks)}]'.replace('"seconds":[]', numbers).encode()
    for commit, time, measured in zip(big.commits, times, seconds, strict=True):
        header = {"id": commit[:7:-1], "time": time, "commit": commit, "runner": RUNNER}
        run = Run(**header, fingerprints=FINGERPRINTS, measurements=[])
        entry = RunKey(commit, digest_runner(RUNNER), run.id)
        series = template % tuple(measured.ravel().tolist())
        yield entry.path(RUNS), serialise(run)
        yield entry.path(SUMMARIES), serialise(summarise(run)).replace(b'"series":[]', series)


def _make_commits(folder: Path, times: list[datetime]) -> list[str]:
    commands = (
        _commit_header("main", time, f"Change {number}")
        + _file_command("version.txt", b"%d\n" % number)
        for number, time in enumerate(times)
    )
    _fast_import(folder, commands)
    git(folder, "read-tree", "--reset", "-u", "main")
    return git(folder, "rev-list", "--reverse", "main").split()


def _commit_header(branch: str, time: datetime, message: str) -> bytes:
    committer = f"committer ci-bench <ci-bench@localhost> {time.timestamp():.0f} +0000"
    return f"commit refs/heads/{branch}\n{committer}\ndata {len(message)}\n{message}\n".encode()


def _file_command(path: str, content: bytes) -> bytes:
    return b"M 644 inline %b\ndata %d\n%b\n" % (path.encode(), len(content), content)


def _fast_import(folder: Path, commands: Iterable[bytes]) -> None:
    command = ["git", "-c", "pack.compression=1", "fast-import", "--quiet", "--depth=0"]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE) as process:
        process.stdin.writelines(commands)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--branch", action="store_true", help="store on a branch, not in a folder")
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists already")
    big = make_store(
        options.folder, options.runs, options.cases, options.seed, branch=options.branch
    )
    print(json.dumps({"store": big.store, "steps": [vars(step) for step in big.steps]}, indent=1))


if __name__ == "__main__":
    main()
