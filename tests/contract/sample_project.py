"""The project from which the samples were measured.

Its commit ids and source hashes are in the samples, so nothing in these texts may change.
"""

import json
import os
import subprocess
from pathlib import Path

from tests.scratch_project import ScratchProject

SAMPLES = Path(__file__).parent / "samples" / "0.1.0"
PROBE = Path(__file__).parent / "template_probe.md.j2"
RUNNER = "box"
COSTS = [100] * 5 + [200] * 5
"""The value of the metric `cost` at each commit of main."""

LIBRARY = """\
COST = {cost}
CHANGED = {changed}


def grow():
    total = 0
    for number in range(60000 if CHANGED else 20000):
        total += number


def shrink():
    sum(range(5000 if CHANGED else 20000))


def fail_if(condition):
    if condition:
        raise ValueError("a bad value")
"""

COST = '''\
import mylib
from ci_bench import Call, Metric, benchmark


@benchmark(framework="python")
def costed(device):
    """The metric shows which commit ran, whatever the clock does."""
    cost = Metric("cost", lambda result, seconds: mylib.COST, unit="steps", higher_is_better=False)
    return Call(lambda: sum(range(20000 if mylib.CHANGED else 2000)), metrics=[cost])
'''

NAMES = """\
import enum
from pathlib import Path

import sizes
from ci_bench import benchmark, shared

OFFSET = 3
UNUSED = 4


class Mode(enum.Enum):
    FAST = 1


def relu(value):
    return max(value, 0)


@shared
def load():
    return list(range(sizes.LENGTH + OFFSET))


@benchmark(
    framework="python",
    name="renamed",
    tags=["quick"],
    params={
        "length": [128],
        "rate": [0.5],
        "text": ["a b,c"],
        "flag": [True],
        "nothing": [None],
        "shape": [(64, 128)],
        "mode": [Mode.FAST],
        "function": [relu],
        "path": [Path(__file__).parent / "sizes.py"],
        "model": {"small": object()},
    },
)
def every_kind_of_parameter(device, **params):
    values = load()  # A comment is no part of the hash.
    return lambda: sum(values)
"""

TESTS = """\
import pytest


@pytest.mark.parametrize("size", [640])
@pytest.mark.parametrize("shape", [(2, 3)])
def test_sum(benchmark, numbers, size, shape):
    assert benchmark(sum, numbers[:size]) > 0


class TestSorting:
    @pytest.mark.benchmark(group="sorting")
    def test_sort(self, benchmark):
        benchmark.pedantic(list.sort, setup=lambda: ([list(range(1000, 0, -1))], {}))


def test_without_the_fixture():
    raise AssertionError("it must not run")
"""

CONFTEST = """\
import pytest


@pytest.fixture(scope="session")
def numbers():
    return list(range(1000))
"""

VERDICTS = """\
import mylib
from ci_bench import Call, Metric, benchmark, skip


@benchmark(framework="python", params={"length": [128]})
def grown(device, length):
    return mylib.grow


@benchmark(framework="python")
def shrunk(device):
    return Call(mylib.shrink, flops=1000, bytes_moved=8000)


@benchmark(framework="python", params={"formula": ["=1+1"], "limit": [float("inf")]})
def rated(device, formula, limit):
    rate = 50 if mylib.CHANGED else 100
    speed = Metric("speed", lambda result, seconds: rate, unit="tokens/s", higher_is_better=True)
    return Call(lambda: sum(range(2000)), metrics=[speed])


@benchmark(framework="python")
def answer(device):
    return lambda: sum(range(2000)) * (2.0 if mylib.CHANGED else 1.0)


@benchmark(framework="python")
def broken(device):
    return lambda: mylib.fail_if(mylib.CHANGED) or sum(range(2000))


@benchmark(framework="python")
def mended(device):
    return lambda: mylib.fail_if(not mylib.CHANGED) or sum(range(2000))


@benchmark(framework="python")
def hopeless(device):
    return lambda: mylib.fail_if(True)


@benchmark(framework="python")
def left_out(device):
    skip("not today")


@benchmark(framework="python", name="added" if mylib.CHANGED else "dropped")
def replaced(device):
    return lambda: sum(range(2000))
"""

FILES = {
    ".gitignore": "__pycache__/\n",
    "ci-bench.toml": 'threshold = "20%"\n',
    "benchmarks/bench_cost.py": COST,
    "benchmarks/bench_names.py": NAMES,
    "benchmarks/sizes.py": "LENGTH = 2000\n",
    "tests/conftest.py": CONFTEST,
    "tests/test_speed.py": TESTS,
    "verdicts/bench_verdicts.py": VERDICTS,
}

# The arguments that choose each stored run of a built-in suite.
SUITES = {
    "ops": [
        "--suite=ops",
        "--size=small",
        "--backend=cpu,mlx_cpu",
        "-k",
        "::SumAll[dtype=float32,shape=24x2000]",
    ],
    "layers": [
        *("--suite=layers", "--size=small", "--backend=cpu"),
        *("-k", "::ReLU[", "--param=batching=padded"),
    ],
}


def make_sample_project(folder):
    """Return the project and its commits, whose ids are the same on every machine."""
    project = ScratchProject(folder)
    project.env["OMP_NUM_THREADS"] = "1"
    project.env.pop("OMP_WAIT_POLICY", None)
    for path, text in FILES.items():
        project.write(path, text)
    for day, cost in enumerate(COSTS, start=1):
        project.write("mylib.py", LIBRARY.format(cost=cost, changed=False))
        _commit(project, day)
    return project, project.git("rev-list", "--reverse", "main").split()


def suite_ids(project, suite, size, cli):
    """List a suite's case ids without measuring, by naming a backend that cannot work."""
    file = project.outside / f"{suite}-{size}.json"
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    cli("run", "--suite", suite, "--size", size, "--backend=cuda", "--output", file)
    return {one["case"]["id"] for one in json.loads(file.read_text())["measurements"]}


def _commit(project, day):
    person = {"NAME": "Test", "EMAIL": "test@example.invalid", "DATE": f"2026-01-{day:02}T12:00Z"}
    environment = {
        f"GIT_{role}_{name}": value
        for role in ("AUTHOR", "COMMITTER")
        for name, value in person.items()
    }
    environment |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for command in (["add", "-A"], ["commit", "-q", "--allow-empty", "-m", f"Day {day}"]):
        subprocess.run(["git", *command], cwd=project.root, env=environment, check=True)
