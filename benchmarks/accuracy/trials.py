"""Runs the trials that the journal lacks: one tool on one generated pull request each."""

import contextlib
import random
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accuracy.bursty_load import bursty_load
from benchmarks.accuracy.calibration import calibrate
from benchmarks.accuracy.cases import draw_cases
from benchmarks.accuracy.journal import Entry, Journal
from benchmarks.accuracy.machine import describe_machine
from benchmarks.accuracy.ops import POOLS, sized_for_a_gpu
from benchmarks.accuracy.pull_request import PullRequest
from benchmarks.accuracy.scenarios import Scenario
from benchmarks.accuracy.tools.contenders import can_judge, own_name
from benchmarks.accuracy.tools.tool import Tool, ToolFailed

JUDGED = ("slower", "faster", "same", "unclear")


@dataclass(frozen=True)
class Plan:
    scenarios: Sequence[Scenario]
    tools: Mapping[str, Tool]
    ops: str
    seed: int
    peer_trials: int | None = None
    calibration_seconds: float = 0
    keep: Path | None = None
    """Where ci-bench's comparison files are copied."""


def run_plan(plan: Plan, journal: Journal) -> None:
    if not journal.has(machine := describe_machine()):
        journal.append(machine)
    _calibrate_once(plan, journal)
    with tempfile.TemporaryDirectory(prefix="ci-bench-accuracy-") as workspace:
        for name, tool in plan.tools.items():
            if any(can_judge(name, scenario) for scenario in plan.scenarios):
                tool.prepare(Path(workspace))
        # Scenarios take turns, so that a run which is stopped early has some of each.
        for index in range(max(scenario.trials for scenario in plan.scenarios)):
            for scenario in plan.scenarios:
                if index < scenario.trials:
                    with tempfile.TemporaryDirectory(dir=workspace) as folder:
                        _run_pull_request(plan, journal, scenario, index, Path(folder))


def _calibrate_once(plan: Plan, journal: Journal) -> None:
    for scenario in plan.scenarios:
        setting = {"framework": scenario.framework, "threads": scenario.threads, "ops": plan.ops}
        key = {"kind": "calibration", **setting}
        if plan.calibration_seconds and not scenario.gpu and not journal.has(key):
            print(f"calibrating {setting}", file=sys.stderr)
            cases = calibrate(
                scenario.framework, scenario.threads, plan.ops, plan.calibration_seconds
            )
            journal.append(key | {"cases": cases})


def _run_pull_request(
    plan: Plan, journal: Journal, scenario: Scenario, index: int, folder: Path
) -> None:
    key = {
        "kind": "trial",
        "scenario": scenario.name,
        "ops": plan.ops,
        "case_count": scenario.cases,
        "seed": plan.seed,
        "index": index,
    }
    peers_run = plan.peer_trials is None or index < plan.peer_trials
    tools = {name: tool for name, tool in plan.tools.items() if can_judge(name, scenario)}
    wanted = [name for name in tools if name.startswith("ci-bench") or peers_run]
    pending = [name for name in wanted if not journal.has(key | {"tool": name})]
    if not pending:
        return

    label = f"{scenario.name}-{plan.ops}-{scenario.cases}-{plan.seed}-{index}"
    generator = random.Random(label)
    pool = POOLS[scenario.framework, plan.ops]
    pool = sized_for_a_gpu(pool) if scenario.gpu else pool
    cases = draw_cases(pool, scenario.changes, scenario.cases, scenario.threads, generator)
    pull_request = PullRequest(scenario, cases, folder / "repository")
    files: dict[str, str] = {}
    for tool in tools.values():
        files |= tool.benchmark_files(pull_request)
    pull_request.create(files)

    for name in _in_order(pending, index, generator):
        scratch = folder / name
        scratch.mkdir()
        file_label = label + name.removeprefix("ci-bench")
        with bursty_load(label) if scenario.bursty_load else contextlib.nullcontext():
            outcome = _try_tool(plan, plan.tools[name], pull_request, scratch, file_label)
        journal.append(key | {"tool": name} | outcome)
        print(f"{label} {name}: {_one_line(outcome)}", file=sys.stderr)


def _in_order(names: Sequence[str], index: int, generator: random.Random) -> list[str]:
    """Shuffle the tools, so that none always follows the same other one.

    Two commits of one tool run back to back, since the machine's speed drifts, and take turns at
    going first.
    """
    tools = list(dict.fromkeys(map(own_name, names)))
    generator.shuffle(tools)
    commits_in_turn = sorted(names, reverse=index % 2 == 1)
    return sorted(commits_in_turn, key=lambda name: tools.index(own_name(name)))


def _try_tool(
    plan: Plan, tool: Tool, pull_request: PullRequest, scratch: Path, label: str
) -> Entry:
    command = {"command": tool.command(pull_request)}
    try:
        judgement = tool.judge(pull_request, scratch)
    except ToolFailed as error:
        return command | {"failure": str(error)}
    if plan.keep and judgement.saved_file:
        plan.keep.mkdir(parents=True, exist_ok=True)
        shutil.copy(judgement.saved_file, plan.keep / f"{label}.json")
    cases = [
        {"name": case.name, "size": case.size, "change": case.change, "true_ratio": case.true_ratio}
        | judgement.findings.get(case.name, {"verdict": "missing"})
        for case in pull_request.cases
    ]
    if unjudged := [case for case in cases if case["verdict"] not in JUDGED]:
        return command | {"failure": f"no verdict for {len(unjudged)} cases, first {unjudged[0]}"}
    costs = {"seconds": judgement.seconds, "peak_megabytes": judgement.peak_megabytes}
    return {**command, **costs, "cases": cases}


def _one_line(outcome: Entry) -> str:
    if "failure" in outcome:
        return f"FAILED: {outcome['failure']}"
    verdicts = [case["verdict"] for case in outcome["cases"]]
    counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in JUDGED)
    return f"{counts} in {outcome['seconds']:.1f} s"
