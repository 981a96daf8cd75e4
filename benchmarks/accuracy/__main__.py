"""Score ci-bench and its peers on generated pull requests whose slowdowns are known.

Each trial is appended to the journal as it ends. The same command again resumes a stopped run.
"""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.accuracy.journal import Journal, read_entries
from benchmarks.accuracy.scenarios import ON_THE_CPU, SCENARIOS, Scenario
from benchmarks.accuracy.summary import summarise
from benchmarks.accuracy.tools.contenders import TOOLS, contenders
from benchmarks.accuracy.tools.other_commit import OtherCommit
from benchmarks.accuracy.tools.tool import ToolFailed
from benchmarks.accuracy.trials import Plan, run_plan


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def scenario(text: str) -> Scenario:
    name, _, trials = text.partition("=")
    if name not in SCENARIOS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(SCENARIOS)}")
    return replace(SCENARIOS[name], trials=positive(trials)) if trials else SCENARIOS[name]


def commit(text: str) -> OtherCommit:
    try:
        return OtherCommit.resolve(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    every = " ".join(f"{each.name}={each.trials}" for each in ON_THE_CPU)
    add = parser.add_argument
    add("--scenarios", nargs="+", type=scenario, metavar="NAME[=TRIALS]", help=f"default: {every}")
    add("--tools", nargs="+", choices=TOOLS, default=list(TOOLS), help="default: all that can")
    add("--against", type=commit, metavar="REF", help="also score ci-bench as of this commit")
    add("--peer-trials", type=positive, help="give the peers only a scenario's first N trials")
    add("--ops", choices=["tuning", "held-out"], default="held-out", help="default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--cases", type=positive, help="in each pull request, instead of the scenario's number")
    add("--calibration-seconds", type=float, default=60, help="default: %(default)s; 0 for none")
    add("--output", type=Path, default=Path("build/accuracy.jsonl"), help="default: %(default)s")
    add("--keep", type=Path, metavar="FOLDER", help="copy ci-bench's comparison files here")
    add("--histories", type=Path, metavar="FOLDER", help="then replay these through stored mode")
    commands = parser.add_subparsers(dest="command")
    summarising = commands.add_parser("summarise", help="print the tables of earlier runs")
    summarising.add_argument("journals", nargs="+", type=Path)
    return parser


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    if options.command == "summarise":
        print(summarise([entry for path in options.journals for entry in read_entries(path)]))
        return 0
    if options.against and not any(name.startswith("ci-bench") for name in options.tools):
        parser.error("--against needs a form of ci-bench among --tools")
    scenarios = options.scenarios or ON_THE_CPU
    plan = Plan(
        scenarios=[replace(each, cases=options.cases or each.cases) for each in scenarios],
        tools=contenders(options.tools, options.against),
        ops=options.ops,
        seed=options.seed,
        peer_trials=options.peer_trials,
        calibration_seconds=options.calibration_seconds,
        keep=options.keep,
    )
    journal = Journal(options.output)
    run_plan(plan, journal)
    print(summarise(journal.entries), flush=True)
    if options.histories:
        replay = [sys.executable, "-m", "benchmarks.replay_histories", str(options.histories)]
        if status := subprocess.run(replay).returncode:
            return status
    return 1 if any("failure" in entry for entry in journal.entries) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ToolFailed) as error:
        sys.exit(f"accuracy: {error}")
    except KeyboardInterrupt:
        sys.exit("accuracy: stopped; the same command resumes")
