"""The cases as a pytest-benchmark suite."""

from benchmarks.accuracy.pull_request import PullRequest

BENCHMARK = """
def test_{name}(benchmark):
    benchmark({function}, *workloads.{name}_inputs())
"""
SHARED_MODEL = """
@pytest.fixture(scope="session")
def model():
    return workloads.load_model()
"""
SHARING_BENCHMARK = """
def test_{name}(benchmark, model):
    benchmark({function}, *model["{name}"])
"""


def suite_files(pull_request: PullRequest) -> dict[str, str]:
    sharing = pull_request.scenario.model_load_seconds
    header, each = (SHARED_MODEL, SHARING_BENCHMARK) if sharing else ("", BENCHMARK)
    function = "workloads.waiting(workloads.{})" if pull_request.scenario.gpu else "workloads.{}"
    benchmarks = "".join(
        each.format(name=case.name, function=function.format(case.name))
        for case in pull_request.cases
    )
    return {
        "pytest.ini": "[pytest]\ntestpaths = tests\naddopts = -p no:cacheprovider\n",
        "tests/test_workloads.py": f"import pytest\nimport workloads\n{header}{benchmarks}",
    }
