"""The tools share one repository for each pull request, so none may disturb another's files."""

import random

import pytest

from benchmarks.accuracy.cases import draw_cases
from benchmarks.accuracy.ops import POOLS
from benchmarks.accuracy.pull_request import PullRequest
from benchmarks.accuracy.scenarios import SCENARIOS
from benchmarks.accuracy.tools.contenders import TOOLS


@pytest.mark.parametrize("name", ["unchanged", "no-fork-unchanged"])
def test_all_forms_of_ci_bench_have_the_same_settings(name, tmp_path):
    scenario = SCENARIOS[name]
    cases = draw_cases(POOLS["torch", "tuning"], scenario.changes, 2, False, random.Random(0))
    pull_request = PullRequest(scenario, cases, tmp_path)
    forms = [TOOLS[f"ci-bench{form}"] for form in ("", "-pytest", "-asv", "-command")]
    settings = {form.benchmark_files(pull_request).get("ci-bench.toml") for form in forms}
    assert settings == {None if scenario.fork_server else "fork-server = false\n"}
