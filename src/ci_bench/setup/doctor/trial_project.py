"""A throwaway repository whose working tree doubles the work of one case, and not of another."""

from pathlib import Path

from ci_bench.git.command import git

BENCHMARK_FILE = "benchmarks/bench_doctor.py"
_BENCHMARKS = """\
from pathlib import Path

from amount import AMOUNT
from ci_bench import benchmark
from ci_bench.worker.frameworks.known_work import known_work


def declare(framework):
    @benchmark(framework=framework, name=framework, params={{"doubled": [False, True]}})
    def work(device, doubled):
        return known_work(framework, device, AMOUNT if doubled else 1, Path({sizes}))


for framework in {frameworks}:
    declare(framework)
"""
_AUTHOR = {
    f"GIT_{role}_{part}": "ci-bench"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}


def write_trial_project(root: Path, frameworks: list[str]) -> None:
    """Both sides keep the size of their work in the folder above `root`."""
    (root / BENCHMARK_FILE).parent.mkdir(parents=True)
    source = _BENCHMARKS.format(frameworks=frameworks, sizes=ascii(str(root.parent)))
    (root / BENCHMARK_FILE).write_text(source)
    (root / "amount.py").write_text("AMOUNT = 1\n")


def commit_and_double(root: Path) -> str:
    """Returns base's commit."""
    # Without `git commit`, which would run the user's hooks or ask for a signing key.
    git(root, "init", "--template=")
    git(root, "add", "--force", ".")
    tree = git(root, "write-tree")
    commit = git(root, "commit-tree", "--no-gpg-sign", "-m", "Base", tree, env=_AUTHOR)
    git(root, "-c", "core.hooksPath=/dev/null", "update-ref", "HEAD", commit)
    (root / "amount.py").write_text("AMOUNT = 2  # Twice the work.\n")
    return commit
