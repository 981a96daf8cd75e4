"""The variables that workers get: no secret, the user's own, and a hash seed for each pair."""

import os
from unittest import mock

import pytest

from ci_bench.measure.environment import withheld_from_the_user, without_tokens

JOB = {
    "GITHUB_TOKEN": "made-up-token",
    "ACTIONS_RUNTIME_TOKEN": "made-up-too",
    "CI_BENCH_INPUT_SUITE": "ops",
}


@pytest.mark.parametrize(
    ("name", "value", "fate"),
    [
        ("INPUT_SIZE", "224", "passed"),
        ("INPUT_TOKENS", "512", "passed"),
        ("INPUT_FILE", "data/images-small.npz", "passed"),
        ("PAD_TOKEN", "pad", "passed"),
        ("STOP_TOKEN", "<|endoftext|>", "passed"),
        ("MAX_TOKEN", "4096", "passed"),
        ("DEPLOY_TOKEN", "short", "named"),
        ("PAD_TOKEN", "far-too-long-for-a-word", "named"),
        ("INPUT_API-KEY", "short", "named"),
        ("INPUT_PASSWORD", "short", "named"),
        ("INPUT_URL", "https://me:word@example.invalid", "named"),
        ("INPUT_ANY", "a1" * 16, "named"),
        ("INPUT_ANY", "01234567-89ab-cdef-0123-456789abcdef", "named"),
        ("INPUT_ANY", "Made-up_1/Made-up+2/Made-up", "named"),
        ("INPUT_HEADER", "Bearer made-up-too", "named"),
        ("ALIAS", "made-up-token", "named"),
        ("INPUT_SUITE", "ops", "the job's"),
        ("INPUT_TOKEN", "made-up-token", "the job's"),
        ("GITHUB_OUTPUT", "file", "the job's"),
    ],
)
def test_only_what_is_plainly_no_secret_is_passed(name, value, fate):
    with mock.patch.dict(os.environ, JOB | {name: value}, clear=True):
        assert (name in without_tokens()) == (fate == "passed")
        assert withheld_from_the_user() == ([name] if fate == "named" else [])


LOGS_ITS_HASH = """
import os

@benchmark(framework="python")
def logs(device):
    os.environ.get("DEPLOY_TOKEN"), os.getenv("GITHUB_TOKEN")
    with open({log!r}, "a") as log:
        print(os.getcwd(), hash("a"), file=log)
    return lambda: sum(range(2000))
"""


def hashes_by_side(project):
    log = project.outside / "hashes"
    project.benchmarks(LOGS_ITS_HASH.format(log=str(log)))
    project.branch()
    outcome = project.check("--threshold", "90%")
    sides = {}
    for line in log.read_text().splitlines():
        folder, _, value = line.rpartition(" ")
        sides.setdefault(folder, set()).add(value)
    return outcome, list(sides.values())


@pytest.mark.parametrize("fork", ["true", "false"])
def test_each_pair_has_a_seed_of_its_own_and_a_missed_variable_is_named(project, fork):
    del project.env["PYTHONHASHSEED"]
    project.env |= dict.fromkeys(["DEPLOY_TOKEN", "UNUSED_TOKEN"], "s3cret") | JOB
    project.settings(f"fork-server = {fork}")
    outcome, (one, other) = hashes_by_side(project)
    base, head = (run.measurements[0] for run in (outcome.result.base, outcome.result.head))
    seeds = [process.hash_seed for process in head.processes]
    assert seeds == [process.hash_seed for process in base.processes]
    assert (one, len(one), len(set(seeds))) == (other, len(seeds), len(seeds))
    assert "looked for DEPLOY_TOKEN, which" in outcome.caveats
    assert "UNUSED_TOKEN" in outcome.stderr
    assert "s3cret" not in outcome.stdout + outcome.stderr + outcome.file.read_text()


def test_forks_of_servers_show_a_slowdown_under_five_seeds(project):
    del project.env["PYTHONHASHSEED"]
    project.write("mylib.py", "SIZE = 2_000")
    project.write(
        "benchmarks/test_sum.py",
        """
        import mylib

        def test_sum(benchmark):
            benchmark(sum, range(mylib.SIZE))
        """,
    )
    project.branch()
    project.write("mylib.py", "SIZE = 40_000")
    outcome = project.check("--explain", "0")
    [measured] = outcome.result.head.measurements
    assert outcome.row("test_sum")["verdict"] == "slower"
    assert len({process.hash_seed for process in measured.processes}) >= 5


def test_the_users_own_seed_is_kept(project):
    project.env["PYTHONHASHSEED"] = "7"
    outcome, (one, other) = hashes_by_side(project)
    assert (len(one | other), outcome.row("logs")["verdict"], outcome.caveats) == (1, "same", "")
