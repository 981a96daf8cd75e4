"""Runs `ci-bench check` on hidden slowdowns and on harmless changes, and prints each one's result.

The exit status is 1 if a slowdown passes in silence or a harmless change fails, outside the
documented limits, or if a scenario is broken.
"""

import argparse
import compileall
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.accuracy.tools.other_commit import REPOSITORY, OtherCommit
from benchmarks.silent_passes.scenario import Scenario, Topic
from benchmarks.silent_passes.scenarios import TOPICS
from benchmarks.silent_passes.scoring import Result, Score, score
from benchmarks.silent_passes.table import render
from benchmarks.silent_passes.trial import StepFailed, Trial


def _scored(topic: Topic, scenario: Scenario, workspace: Path, source: Path) -> tuple[Topic, Score]:
    started = time.monotonic()
    folder = workspace / "-".join(re.findall(r"\w+", scenario.name.lower()))
    try:
        found = score(scenario, Trial(folder, source).play(scenario), harmless=topic.harmless)
    except StepFailed as error:
        found = Score(scenario, Result.BROKEN, str(error))
    seconds = time.monotonic() - started
    sys.stderr.write(f"{found.result.value:9} {seconds:4.0f} s  {scenario.name}\n")
    return topic, found


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="make silent-passes", description=__doc__)
    add = parser.add_argument
    add("-k", action="append", metavar="TEXT", help="only where 'topic: scenario' holds TEXT")
    add("--keep", type=Path, metavar="DIR", help="keep the repositories and their output there")
    add("--against", metavar="REF", help="run that commit of ci-bench, not the working tree")
    add("--jobs", type=int, default=2, metavar="N", help="how many run at a time (default: 2)")
    return parser


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    every = {
        f"{topic.name}: {one.name}": (topic, one) for topic in TOPICS for one in topic.scenarios
    }
    texts = options.k or [""]
    for text in texts:
        if not any(text in title for title in every):
            parser.error(f"no scenario matches -k {text!r}")
    chosen = [one for title, one in every.items() if any(text in title for text in texts)]
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    keep = options.keep
    if keep and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        parser.error(f"--keep needs a new or empty folder, which {keep} is not")
    try:
        commit = options.against and OtherCommit.resolve(options.against)
    except ValueError as error:
        parser.error(str(error))

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        source = commit.export(Path(scratch)) if commit else REPOSITORY / "src"
        compileall.compile_dir(source, quiet=1)  # Or every worker might compile it anew.
        workspace = (keep or Path(scratch)).resolve()
        scores = list(pool.map(lambda one: _scored(*one, workspace, source), chosen))
    print(render(scores))
    return int(any(one.is_fault for _, one in scores))


if __name__ == "__main__":
    sys.exit(main())
