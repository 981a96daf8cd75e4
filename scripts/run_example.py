"""Build an example's git repository, and check each of its branches as a pull request.

An example is a folder in examples/. Its branches/ holds one patch for each branch, whose first line
is the commit's subject, and expected.json, which says what `ci-bench check` should make of each.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
CI_BENCH = [sys.executable, "-m", "ci_bench"]


def git(repository: Path, *arguments: str) -> None:
    # The user's hooks and signing key have no place in a throwaway repository.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ["-c", "user.name=ci-bench", "-c", "user.email=ci-bench@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=repository, env=environment, check=True)


def build_repository(example: Path, repository: Path) -> None:
    shutil.rmtree(repository, ignore_errors=True)
    shutil.copytree(example, repository, ignore=shutil.ignore_patterns("branches", "__pycache__"))
    (repository / ".gitignore").write_text("__pycache__/\n")
    git(repository, "init", "--quiet", "--initial-branch=main")
    git(repository, "add", ".")
    git(repository, "commit", "--quiet", "--message=Add the library and its benchmarks")
    for patch in sorted((example / "branches").glob("*.patch")):
        git(repository, "switch", "--quiet", "--create", patch.stem, "main")
        git(repository, "apply", "--index", str(patch))
        git(repository, "commit", "--quiet", f"--message={patch.read_text().splitlines()[0]}")
    git(repository, "switch", "--quiet", "main")


def report(comparison: Path, format_name: str) -> str:
    command = [*CI_BENCH, "report", str(comparison), "--format", format_name]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def check_branch(repository: Path, branch: str, flags: list[str], expected: dict[str, Any]) -> bool:
    """Print the report, save the comment, and say whether the check went as expected."""
    comparison, comment = (repository.parent / f"{branch}.{suffix}" for suffix in ("json", "md"))
    comparison.unlink(missing_ok=True)
    git(repository, "switch", "--quiet", branch)
    arguments = ["check", "--base", "main", *flags, "--output", str(comparison)]
    print(f"\n[{branch}] ci-bench {' '.join(arguments[:-2])}", file=sys.stderr)
    status = subprocess.run([*CI_BENCH, *arguments], cwd=repository).returncode
    if not comparison.exists():
        print(f"The check ended with status {status} and saved nothing.", file=sys.stderr)
        return False

    comment.write_text(report(comparison, "markdown"), encoding="utf-8")
    print(f"\nThe pull request comment is in {os.path.relpath(comment)}", file=sys.stderr)
    rows = json.loads(report(comparison, "json"))["rows"]
    slower = {row["benchmark"] for row in rows if row["verdict"] == "slower"}
    if missed := sorted(set(expected.get("slower", [])) - slower):
        print(f"Expected to be slower, but not reported so: {', '.join(missed)}", file=sys.stderr)
    as_expected = status in expected["statuses"]
    remark = "as expected" if as_expected else f"not one of {expected['statuses']}"
    print(f"The check's exit status was {status}, {remark}.", file=sys.stderr)
    return as_expected and not missed


def main() -> int:
    names = sorted(path.parents[1].name for path in EXAMPLES.glob("*/branches/expected.json"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="+", choices=names)
    parser.add_argument("--backend", help="instead of the example's own, such as cuda")
    parser.add_argument("--budget", metavar="SECONDS", help="for each check")
    parser.add_argument("--into", type=Path, default=ROOT / "build" / "examples")
    options = parser.parse_args()

    outcomes = []
    for name in options.examples:
        expected = json.loads((EXAMPLES / name / "branches" / "expected.json").read_text())
        repository = options.into.resolve() / name / "repository"
        build_repository(EXAMPLES / name, repository)
        flags = ["--backend", options.backend or ",".join(expected["backends"])]
        flags += ["--budget", options.budget] if options.budget else []
        for branch, expectation in expected["branches"].items():
            outcomes.append(check_branch(repository, branch, flags, expectation))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
