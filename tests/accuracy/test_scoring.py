from dataclasses import replace
from pathlib import Path

from benchmarks.accuracy.journal import Journal, read_entries
from benchmarks.accuracy.scenarios import SCENARIOS
from benchmarks.accuracy.scores import score
from benchmarks.accuracy.summary import summarise
from benchmarks.accuracy.tools.tool import Judgement
from benchmarks.accuracy.trials import Plan, run_plan


def case(change: str, verdict: str, true_ratio: float = 1, interval=None) -> dict:
    return {"change": change, "verdict": verdict, "true_ratio": true_ratio, "interval": interval}


def trial(index: int, seconds: float, *cases: dict) -> dict:
    return {"seed": 0, "index": index, "seconds": seconds, "peak_megabytes": None, "cases": cases}


def test_alarms_count_by_pull_request_and_catches_by_case():
    trials = [
        trial(0, 10, case("unchanged", "slower"), case("unchanged", "slower"), case("+5%", "same")),
        trial(1, 20, case("unchanged", "faster"), case("+5%", "slower", 1.05, [1.04, 1.06])),
        trial(2, 60, case("unchanged", "unclear"), case("+5%", "unclear", 1.05, [0.9, 1.04])),
        {"seed": 0, "index": 3, "failure": "exit status 3"},
    ]
    scores = score(trials, pacers={"asv": [trial(1, 80)]})

    assert scores["pull requests judged"] == "3 of 4"
    assert scores["pull requests with a false `slower`"] == "1/3 (33.3%)"
    assert scores["pull requests with a false `faster`"] == "1/3 (33.3%)"
    assert scores["unchanged cases left `unclear`"] == "1/4 (25.0%)"
    assert scores["+5% caught"] == scores["+5% called `same`"] == "1/3 (33.3%)"
    assert scores["+10% caught"] is None
    assert scores["95% intervals that hold the true ratio, slowed"] == "1/2 (50.0%)"
    assert scores["median time"] == "20.0 s"
    assert scores["time over that of asv, median"] == "0.25 (n=1)"


class ToolThatSays:
    def __init__(self, verdict: str) -> None:
        self.verdict = verdict
        self.libraries: list[str] = []

    def command(self, pull_request) -> str:
        return f"say {self.verdict}"

    def benchmark_files(self, pull_request) -> dict[str, str]:
        return {}

    def prepare(self, workspace: Path) -> None:
        pass

    def judge(self, pull_request, scratch: Path) -> Judgement:
        self.libraries.append((pull_request.path / "workloads.py").read_text())
        return Judgement({each.name: {"verdict": self.verdict} for each in pull_request.cases}, 1)


def run(path: Path, trials: int, tools: dict) -> None:
    scenario = replace(SCENARIOS["slowdowns"], trials=trials)
    run_plan(Plan([scenario], tools, ops="tuning", seed=0), Journal(path))


def test_a_killed_run_resumes_with_the_same_pull_requests(tmp_path):
    path, first, second = tmp_path / "run.jsonl", ToolThatSays("slower"), ToolThatSays("same")
    run(path, 1, {"ci-bench": first})
    with path.open("a") as file:
        file.write('{"kind": "tri')
    run(path, 2, {"ci-bench": first, "asv": second})

    assert len(set(first.libraries)) == 2
    assert first.libraries == second.libraries
    assert "| +5% caught | 6/6 (100.0%) | 0/6 (0.0%) |" in summarise(read_entries(path))


def test_a_tool_whose_cases_fail_is_not_scored_as_free_of_false_alarms(tmp_path):
    run(tmp_path / "run.jsonl", 1, {"ci-bench": ToolThatSays("error")})

    summary = summarise(read_entries(tmp_path / "run.jsonl"))
    assert "| pull requests judged | 0 of 1 |" in summary
    assert "false" not in summary
