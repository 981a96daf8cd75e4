"""Turns a journal into Markdown tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

from benchmarks.accuracy.cases import REPEATS
from benchmarks.accuracy.journal import Entry
from benchmarks.accuracy.scenarios import SCENARIOS
from benchmarks.accuracy.scores import score
from benchmarks.accuracy.tools.contenders import TOOLS, own_name


def summarise(entries: Sequence[Entry]) -> str:
    sections = [_machine(entry) for entry in entries if entry["kind"] == "machine"]
    trials = [entry for entry in entries if entry["kind"] == "trial"]
    groups: dict[tuple[str, str, int], list[Entry]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: list(SCENARIOS).index(trial["scenario"])):
        groups[trial["scenario"], trial["ops"], trial["case_count"]].append(trial)
    for (name, ops, count), group in groups.items():
        seeds = ", ".join(map(str, sorted({trial["seed"] for trial in group})))
        sections += [f"### {name}: {count} cases, {ops} ops, seed {seeds}", _scores(group)]
        if usual := groups.get((name.removeprefix("large-"), ops, 20)):
            sections += _scaling(group, usual) if count != 20 else []
    if commands := sorted({(trial["tool"], f"`{trial['command']}`") for trial in trials}):
        sections += ["### Commands", _table(["Tool", "Command"], commands)]
        sections.append("A peer's `same` is a case that it did not flag. None has `unclear`.")
    for entry in entries:
        if entry["kind"] == "calibration":
            sections += _calibration(entry)
    return "\n\n".join(sections)


def _machine(entry: Entry) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in entry["versions"].items())
    return f"{entry['hardware']}; {versions}"


def _scores(trials: Sequence[Entry]) -> str:
    names = {*TOOLS, *(trial["tool"] for trial in trials)}
    columns = sorted(names, key=lambda name: (list(TOOLS).index(own_name(name)), name))
    by_tool = {tool: [trial for trial in trials if trial["tool"] == tool] for tool in columns}
    pacers = {tool: by_tool[tool] for tool in ("asv", "asv-forkserver")}
    if any(by_tool[tool] for tool in TOOLS if tool.startswith("ci-bench-")):
        pacers["ci-bench"] = by_tool["ci-bench"]
    other_commits = [tool for tool in columns if tool != own_name(tool)]
    scores = {}
    for tool, own in by_tool.items():
        # Only the same form of ci-bench is set against another commit's time.
        commits = {one: by_tool[one] if own_name(one) == tool else [] for one in other_commits}
        if own:
            scores[tool] = score(own, pacers | commits)
    rows = [
        [measure, *(column[measure] or "-" for column in scores.values())]
        for measure in next(iter(scores.values()))
        if any(column[measure] for column in scores.values())
    ]
    return _table(["Measure", *scores], rows)


def _scaling(trials: Sequence[Entry], usual_trials: Sequence[Entry]) -> list[str]:
    times, usual_times = (
        [trial["seconds"] for trial in group if trial["tool"] == "ci-bench" and "seconds" in trial]
        for group in (trials, usual_trials)
    )
    if not (times and usual_times):
        return []
    return [
        f"ci-bench took {median(times) / median(usual_times):.1f} times as long as on 20 cases."
    ]


def _calibration(entry: Entry) -> list[str]:
    rows = []
    for change in REPEATS:
        cases = [case for case in entry["cases"] if case["change"] == change]
        measured = [case["ratio"] - 1 for case in cases]
        microseconds = [case["seconds"] * 1e6 for case in cases]
        rows.append(
            [
                change,
                str(len(cases)),
                f"{median(case['true_ratio'] for case in cases) - 1:+.2%}",
                f"{median(measured):+.2%}",
                f"{min(measured):+.2%} to {max(measured):+.2%}",
                f"{min(microseconds):.0f} to {max(microseconds):.0f} µs",
                f"{median(case['cores'] for case in cases):.1f}",
            ]
        )
    threads = "default threads" if entry["threads"] else "one thread"
    header = ["Change", "Cases", "By construction", "Measured", "Range", "One call", "Cores busy"]
    title = f"### Calibration: {entry['framework']}, {threads}, {entry['ops']} ops"
    return [title, _table(header, rows)]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
