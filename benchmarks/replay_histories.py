"""Replay recorded benchmark histories through stored mode, beside a fixed 10% rule.

    python benchmarks/replay_histories.py FOLDER

FOLDER holds CSV files with the columns `commit`, `time` and one for each benchmark, oldest row
first. Each row is checked against the rows before it, and then recorded.

- An alarm *vanishes* when the next run gives back more than half of the rise over the run before.
  An alarm on a value that did not rise counts as vanished too.
- A case's *noise* is the robust standard deviation of its log values, from successive differences
  over the whole file. Stored mode never sees it.
- A *step* makes a tenth of the cases 25% slower in the row being checked. Each case has its turn
  in each row.
- Both rules are scored on every value that has a run before it and a run after it, so the first
  runs of a case, judged with assumed noise, count as well.
- The constants of stored mode were tuned on the first half of each file.
"""

import argparse
import csv
import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.table import Table

from ci_bench.judge.rule import Policy
from ci_bench.judge.stored import judge_stored
from ci_bench.model.run import Case, Measurement, ProcessSamples, Run
from ci_bench.model.summary import Baseline
from ci_bench.store.baseline import find_baseline
from ci_bench.store.store import open_store

FIXED_RULE = 1.10
STEP = 1.25
QUIET_NOISE = 0.05
STEP_GROUPS = 10
NANOSECONDS, RATE = "ns", "iterations a second"
UNITS = {
    "cuda-jl": NANOSECONDS,
    "pypdf-cpython": RATE,
    "tensordict-cpu": RATE,
    "tensordict-gpu": RATE,
}
HALVES = ("first half", "second half")

Seconds = dict[str, float]


@dataclass(frozen=True)
class Neighbours:
    before: float
    now: float
    after: float

    @property
    def vanishes(self) -> bool:
        return self.now <= self.before or self.after < math.sqrt(self.before * self.now)


def read_history(path: Path) -> list[Seconds]:
    is_rate = UNITS[path.stem] == RATE
    with path.open(newline="", encoding="utf-8") as file:
        return [
            {
                name: 1 / float(cell) if is_rate else float(cell) * 1e-9
                for name, cell in row.items()
                if cell and name not in ("commit", "time")
            }
            for row in csv.DictReader(file)
        ]


def as_run(seconds: Seconds, commit: str) -> Run:
    measurements = [
        Measurement(
            case=Case(id=name, file="history", benchmark=name.partition("[")[0]),
            backend="cpu",
            processes=[ProcessSamples(calls=1, seconds=[value])],
        )
        for name, value in seconds.items()
    ]
    return Run(runner="replay", commit=commit, measurements=measurements)


def verdicts(seconds: Seconds, commit: str, baseline: Baseline) -> dict[str, str]:
    rows, _ = judge_stored(as_run(seconds, commit), baseline, Policy(), lambda series: True)
    return {row.case.id: row.verdict for row in rows}


def noise(values: Sequence[float]) -> float:
    jumps = [abs(math.log(newer / older)) for older, newer in pairwise(values)]
    return 1.4826 * statistics.median(jumps) / math.sqrt(2) if jumps else math.inf


def replay(history: Sequence[Seconds]) -> Iterator[Counter[str]]:
    """The counts of each row."""
    neighbours: list[dict[str, Neighbours]] = [{} for _ in history]
    quiet = set()
    for name in {name for row in history for name in row}:
        present = [at for at, row in enumerate(history) if name in row]
        values = [history[at][name] for at in present]
        for index in range(1, len(present) - 1):
            neighbours[present[index]][name] = Neighbours(*values[index - 1 : index + 2])
        if noise(values) < QUIET_NOISE:
            quiet.add(name)

    ancestors: list[str] = []
    with TemporaryDirectory() as folder, open_store("store", Path(folder)) as store:
        for number, seconds in enumerate(history):
            commit = f"{number:040x}"
            run = as_run(seconds, commit)
            baseline = find_baseline(store, ancestors[:1000], run)
            scored = neighbours[number]
            yield count_alarms(verdicts(seconds, commit, baseline), scored) + count_steps(
                seconds, commit, baseline, {name: scored[name] for name in quiet & scored.keys()}
            )
            store.add([run])
            ancestors.insert(0, commit)


def count_alarms(judged: dict[str, str], scored: dict[str, Neighbours]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, values in scored.items():
        alarms = {
            "stored": judged[name] == "slower",
            "fixed": values.now > FIXED_RULE * values.before,
        }
        for rule, alarm in alarms.items():
            counts[f"{rule} alarms"] += alarm
            counts[f"{rule} vanished"] += alarm and values.vanishes
    for rule in ("stored", "fixed"):
        counts[f"{rule} rows"] = min(counts[f"{rule} vanished"], 1)
    counts["rows"] = int(bool(scored))
    return counts


def count_steps(
    seconds: Seconds, commit: str, baseline: Baseline, quiet: dict[str, Neighbours]
) -> Counter[str]:
    counts: Counter[str] = Counter()
    for group in range(STEP_GROUPS):
        slowed = [name for name in list(seconds)[group::STEP_GROUPS] if name in quiet]
        if not slowed:
            continue
        judged = verdicts(
            seconds | {name: seconds[name] * STEP for name in slowed}, commit, baseline
        )
        for name in slowed:
            counts["steps"] += 1
            counts[f"step {judged[name]}"] += 1
            counts["fixed caught"] += seconds[name] * STEP > FIXED_RULE * quiet[name].before
    return counts


def figures(counts: Counter[str]) -> dict[str, str]:
    def share(part: str, whole: str) -> str:
        return f"{counts[part] / counts[whole]:.1%}" if counts[whole] else "-"

    def both(name: str) -> str:
        return f"{counts[f'stored {name}']} / {counts[f'fixed {name}']}"

    return {
        "Runs": str(counts["rows"]),
        "Alarms": both("alarms"),
        "Vanished": both("vanished"),
        "Share": share("stored vanished", "fixed vanished"),
        "Runs with one": both("rows"),
        "Steps": str(counts["steps"]),
        "Caught": f"{share('step slower', 'steps')} / {share('fixed caught', 'steps')}",
        "Called same": share("step same", "steps"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    paths = sorted(folder.glob("*.csv"))
    if not paths:
        parser.error(f"{folder} holds no CSV file")
    if unknown := [path.name for path in paths if path.stem not in UNITS]:
        parser.error(f"add the unit of {', '.join(unknown)} to UNITS")

    table = Table("History", "Part", *figures(Counter()), title="stored mode / 10% rule", box=None)
    totals: dict[str, Counter[str]] = {half: Counter() for half in HALVES}
    for path in paths:
        rows = list(replay(read_history(path)))
        middle = len(rows) // 2
        for half, its_rows in zip(HALVES, (rows[:middle], rows[middle:]), strict=True):
            counts = sum(its_rows, Counter())
            totals[half] += counts
            table.add_row(path.stem, half, *figures(counts).values())
    for part, counts in (totals | {"whole": sum(totals.values(), Counter())}).items():
        table.add_row("all", part, *figures(counts).values())
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
