"""Commands, flags and exit statuses."""

import re

import pytest

import ci_bench
from tests.contract.checks import output_of, read_json, rows_of, write_json
from tests.contract.sample_project import SAMPLES
from tests.in_process import run_in_process

MEASURING = (
    "-k --tag --exclude --pytest-args --param --backend --device-id --runner --python --setup "
    "--timeout --budget"
)
FLAGS = {
    "init": "--fleet --uses --default-branch",
    "check": f"{MEASURING} --suite --size --shard --output --base --mode --runners --threshold "
    "--explain --traces --store",
    "run": f"{MEASURING} --suite --size --shard --output",
    "bisect": f"{MEASURING} --good --bad --threshold --format",
    "doctor": "--backend --device-id --python --threshold",
    "report": "--format --template",
    "compare": "--threshold --output",
    "import": "--output --store --base --threshold --runners --runner --commit --higher-is-better "
    "--lower-is-better --suite --unit --replace",
    "history": "--store -k --backend --runner --format",
    "dashboard": "--output --store --repo-url",
    "record": "--store",
    "publish": "--repo --pr --key --template --expect",
    "prune": "--store --keep-days --dry-run",
}
SWITCHES = {"--replace", "--dry-run"}
REQUIRED = {"check": {"--base"}, "bisect": {"--good", "--bad"}, "dashboard": {"--output"}}
CHOICES = {
    "check --mode": "auto paired stored",
    "check --suite": "ops layers",
    "check --size": "small full",
    "run --suite": "ops layers",
    "run --size": "small full",
    "report --format": "terminal markdown html json csv",
    "history --format": "terminal markdown json",
    "bisect --format": "terminal markdown json",
    "init --fleet": "hosted cuda mac",
}
# To see most of these at work would take minutes, so the help has to stand for them.
DEFAULTS = {
    "check --timeout": "300",
    "check --budget": "1200",
    "check --explain": "3",
    "prune --keep-days": "90",
    "publish --key": "default",
    "init --fleet": "hosted",
    "report --format": "terminal",
    "history --format": "terminal",
    "bisect --format": "terminal",
}


@pytest.fixture(scope="module")
def helps(sample_project):
    """For each command, the entry of each flag in its help."""
    project, _ = sample_project
    entries = {
        command: re.split(r"\n  (?=-)", output_of(project, command, "--help"))[1:]
        for command in FLAGS
    }
    return {
        command: {
            flag: entry
            for entry in listed
            for flag in re.match(r"-[\w-]+(, -[\w-]+)*", entry)[0].split(", ")
        }
        for command, listed in entries.items()
    }


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_has_its_flags_and_requires_no_new_one(helps, command):
    entries, released = helps[command], set(FLAGS[command].split())
    assert released - set(entries) == set()
    takes_a_value = {flag for flag in released if re.search(rf"{flag} \S", entries[flag])}
    assert takes_a_value == released - SWITCHES
    required = {flag for flag, entry in entries.items() if "[required]" in entry}
    assert required <= REQUIRED.get(command, set())


@pytest.mark.parametrize("place", CHOICES)
def test_a_flag_has_its_choices(helps, place):
    command, flag = place.split()
    assert set(CHOICES[place].split()) <= set(re.findall(r"\w+", helps[command][flag]))


@pytest.mark.parametrize("place", DEFAULTS)
def test_a_flag_has_its_default(helps, place):
    command, flag = place.split()
    assert re.search(rf"(?i)default:\s+{DEFAULTS[place]}\b", helps[command][flag])


def test_the_version_is_printed(project):
    assert output_of(project, "--version") == f"ci-bench {ci_bench.__version__}\n"


def test_init_writes_settings_a_benchmark_and_workflows_for_the_releases_three_events(project):
    (project.root / "ci-bench.toml").unlink()
    output_of(project, "init", "--fleet=cuda,mac", "--uses=acme/bench@v0", "--default-branch=main")
    workflows = project.root / ".github" / "workflows"
    check = (workflows / "benchmarks.yml").read_text()
    assert all(text in check for text in ("uses: acme/bench@v0", " pull_request:", " push:"))
    output_of(project, "init", "--uses=acme/bench@v0", "--forks")
    assert "uses: acme/bench@v0" in (workflows / "benchmarks-forks.yml").read_text()
    assert "[github.fleet" in (project.root / "ci-bench.toml").read_text()
    assert list(project.root.glob("benchmarks/bench_*.py"))


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "--no-such-flag"],
        ["run", "--backend=abacus"],
        ["run", "--shard=3/2"],
        ["run"],  # The project has no benchmark.
        ["check", "--base=no-such-branch"],
        ["report", "no-such-file.json"],
        ["report", "ci-bench.toml"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_2_and_prints_only_to_stderr(project, arguments):
    project.commit()
    outcome = run_in_process(project, *arguments)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert outcome.stderr


def test_a_failed_setup_exits_3(project):
    project.benchmarks("")
    assert run_in_process(project, "run", "--setup=exit 1").status == 3


@pytest.mark.parametrize(
    ("slowdown", "error", "status", "verdict"),
    [
        (0.1, None, 0, "faster"),
        (10, None, 1, "slower"),
        (1, "exception", 1, "error"),
        (1, "unavailable", 3, "error"),
        (1, None, 4, "unclear"),
    ],
)
def test_the_verdict_sets_the_status(project, slowdown, error, status, verdict):
    run = read_json(SAMPLES / "run.json")
    [case] = run["measurements"] = [
        one for one in run["measurements"] if one["case"]["benchmark"] == "renamed"
    ]
    project.settings(threshold="2%")
    base = write_json(project.outside / "base.json", run)
    for process in case["processes"]:
        process["seconds"] = [one * slowdown for one in process["seconds"]]
    if error:
        case |= {"processes": [], "error": {"kind": error, "message": "it failed"}}
    head, saved = write_json(project.outside / "head.json", run), project.outside / "saved.json"
    output_of(project, "compare", base, head, "--output", saved, status=status)
    assert [row["verdict"] for row in rows_of(project, saved)] == [verdict]
