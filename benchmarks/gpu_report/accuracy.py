"""The accuracy trial on pull requests that slow half of their cases by 3%, beside two peers."""

import sys
from collections.abc import Iterator, Sequence

from benchmarks.accuracy.cases import UNCHANGED
from benchmarks.accuracy.journal import Entry, read_entries
from benchmarks.gpu_report.job import Job, PartFailed
from benchmarks.gpu_report.table import Line

PULL_REQUESTS = 2
"""With ten slowed cases in each, these are the fewest that can show a rate of 95%."""
LEAST_CAUGHT = 0.95
MOST_SECONDS = 60


def measure(job: Job) -> Iterator[Line]:
    journal = job.log.with_suffix(".jsonl")
    journal.write_text("")  # The trial would otherwise resume from an earlier report.
    scenario = f"{job.gpu}-three-percent" if job.gpu else "three-percent"
    command = [sys.executable, "-m", "benchmarks.accuracy", "--output", str(journal)]
    command += ["--calibration-seconds", "0", *(["--cases", "1"] if job.short else [])]
    peers = ["do-bench"] * (job.backend == "cuda") + ["pytest-benchmark-tuned"]
    # One tool at a time, so that a slow peer costs ci-bench none of its trials.
    wanted = {"ci-bench": 1 if job.short else PULL_REQUESTS, **dict.fromkeys(peers, 1)}
    unfinished = []
    for tool, count in wanted.items():
        finished = job.run([*command, "--tools", tool, "--scenarios", f"{scenario}={count}"])
        trials = [one for one in read_entries(journal) if one.get("tool") == tool]
        if judged := [trial for trial in trials if "failure" not in trial]:
            yield from own_lines(judged) if tool == "ci-bench" else [peer_line(tool, judged)]
        if len(judged) < count:
            unfinished.append(
                f"{tool} {'ran out of time' if finished.status is None else 'failed'}"
            )
    if unfinished:
        raise PartFailed(", ".join(unfinished))


def own_lines(trials: Sequence[Entry]) -> list[Line]:
    caught, slowed, alarms, unchanged, seconds = _tally(trials)
    rate, check = f"{LEAST_CAUGHT:.0%}", f"a check of {trials[0]['case_count']} cases"
    return [
        Line("+3% caught", f"{caught}/{slowed}", rate, caught >= LEAST_CAUGHT * slowed),
        Line("false alarms", f"{alarms}/{unchanged}", "none", not alarms),
        Line(check, f"{seconds:.0f} s", f"under {MOST_SECONDS} s", seconds < MOST_SECONDS),
    ]


def peer_line(tool: str, trials: Sequence[Entry]) -> Line:
    caught, slowed, alarms, unchanged, seconds = _tally(trials)
    return Line(tool, f"{caught}/{slowed} caught, {alarms}/{unchanged} false, {seconds:.0f} s")


def _tally(trials: Sequence[Entry]) -> tuple[int, int, int, int, float]:
    """Count the caught, the slowed, the false alarms and the unchanged; give the longest time."""
    cases = [case for trial in trials for case in trial["cases"]]
    slowed = [case["verdict"] for case in cases if case["change"] != UNCHANGED]
    unchanged = [case["verdict"] for case in cases if case["change"] == UNCHANGED]
    alarms = unchanged.count("slower") + unchanged.count("faster")
    longest = max(trial["seconds"] for trial in trials)
    return slowed.count("slower"), len(slowed), alarms, len(unchanged), longest
