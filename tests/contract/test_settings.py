"""Every setting: its accepted forms, and its default wherever a user can see that quickly."""

import pytest

from tests.contract.checks import output_of, read_json, rows_of, write_json
from tests.contract.sample_project import SAMPLES
from tests.in_process import run_in_process
from tests.scratch_project import HEALTHY

BACKENDS = "cpu cuda mps mlx_cpu mlx_gpu cpu_compile cuda_compile mlx_cpu_compile mlx_gpu_compile"
SHARES = ['"3%"', '"0.5%"', "0.02", '"0.02"']
TEXTS = ['"one"', '["one", "two"]']
MACHINE = 'labels = ["self-hosted", "cuda"], backend = ["cpu", "cuda"]'
# For each setting: the forms that it accepts, and one that it refuses.
FORMS = {
    "paths": (TEXTS, "1"),
    "exclude": (TEXTS, "1"),
    "pytest-args": (["\"-m 'not slow'\"", '["-m", "not slow"]'], "1"),
    "backend": (['"cpu"', '"cpu,cuda"', str(BACKENDS.split())], '"abacus"'),
    "tag": ([*TEXTS, '"one,two"'], "1"),
    "device-id": (["0", "3"], "-1"),
    "runner": (['"gpu box"'], '""'),
    "runners": (["1", "4"], "0"),
    "python": (['".venv/bin/python"'], "3"),
    "import-paths": (TEXTS, '["/absolute"]'),
    "setup": (['"pip install -e ."'], "true"),
    "timeout": (["300", "0.5"], "0"),
    "budget": (["1200", "0.5"], "0"),
    "fork-server": (["true", "false"], '"no"'),
    "mode": (['"auto"', '"paired"', '"stored"'], '"guessed"'),
    "store": (['"folder"', '"branch:ci-bench-data"'], '""'),
    "threshold": (SHARES, "5"),
    "memory-threshold": (SHARES, "5"),
    "first-call-threshold": (SHARES, "5"),
    "assumed-noise": (SHARES, "5"),
    "ignore-output": (TEXTS, "true"),
    "explain": (["0", "3"], "-1"),
    "traces": (['"traces"'], "1"),
    "template": (['"comment.j2"'], "1"),
    "github.fleet.box": (
        [
            f"{{ {MACHINE} }}",
            f"{{ {MACHINE}, shards = 64, device-id = 1 }}",
            '{ labels = "gpu", backend = "cpu,cuda" }',
        ],
        '{ labels = "gpu" }',
    ),
    "github.deadline": (["600", "0", "0.5"], "-1"),
    "github.accept-label": (['"slower is fine"'], '""'),
    "github.only-label": (['"benchmark"'], "1"),
    "github.only-paths": (['"src"', '["src", "!*.md"]'], "1"),
    "github.drafts": (["true", "false"], '"no"'),
    "github.dashboard-url": (['"https://acme.example/perf/"'], '"acme"'),
    "github.tracking-issue": (["true", "false"], '"no"'),
}
DEFAULTS = """
paths = ["benchmarks"]
exclude = []
pytest-args = []
backend = []
tag = []
runners = 1
import-paths = [".", "src"]
budget = 1200
mode = "auto"
threshold = "2%"
memory-threshold = "10%"
first-call-threshold = "25%"
assumed-noise = "10%"
ignore-output = []
"""


def steady_run(file, seconds=1e-3, peak_bytes=10**9, first_call_seconds=10):
    """Save a run of the release, with one case whose numbers have no noise."""
    run = read_json(SAMPLES / "run.json")
    [case] = run["measurements"] = [
        one for one in run["measurements"] if one["case"]["benchmark"] == "renamed"
    ]
    for process in case["processes"]:
        process |= {"seconds": [seconds] * 5, "first_call_seconds": first_call_seconds}
        process |= {"peak_bytes": peak_bytes, "worker_bytes": peak_bytes}
    return write_json(file, run)


def verdicts(project, *flags, **head):
    base, saved = steady_run(project.outside / "base.json"), project.outside / "saved.json"
    head = steady_run(project.outside / "head.json", **head)
    run_in_process(project, "compare", base, head, "--output", saved, *flags)
    [row] = rows_of(project, saved)
    return [row["verdict"], *(metric["verdict"] for metric in row["metrics"])]


@pytest.mark.parametrize("name", FORMS)
def test_a_setting_takes_its_forms_and_refuses_another(project, name):
    accepted, refused = FORMS[name]
    base = steady_run(project.outside / "base.json")
    head = steady_run(project.outside / "head.json", seconds=1e-4)
    for value, status in [*((one, 0) for one in accepted), (refused, 2)]:
        project.write("ci-bench.toml", f"{name} = {value}")
        outcome = run_in_process(project, "compare", base, head)
        assert outcome.status == status, (value, outcome.stderr)
    assert name.split(".")[-1] in outcome.stderr


@pytest.mark.parametrize(
    ("field", "below", "above"),
    [
        ("seconds", 1.019e-3, 1.021e-3),
        ("peak_bytes", 1_090_000_000, 1_110_000_000),
        ("first_call_seconds", 12.4, 12.6),
    ],
)
def test_the_default_thresholds_are_2_10_and_25_percent(project, field, below, above):
    project.write("ci-bench.toml", 'assumed-noise = "0.1%"')
    assert "slower" not in verdicts(project, **{field: below})
    assert verdicts(project, **{field: above}).count("slower") == 1


def test_the_default_noise_is_10_percent(project):
    """A first call must pass its threshold and three times the noise: 1.25 * 1.3 = 1.625."""
    project.write("ci-bench.toml", "")
    assert "slower" not in verdicts(project, first_call_seconds=16.2)
    assert "slower" in verdicts(project, first_call_seconds=16.3)


def test_pyproject_holds_settings_too_and_a_flag_beats_it(project):
    (project.root / "ci-bench.toml").unlink()
    project.write("pyproject.toml", '[tool.ci-bench]\nthreshold = "50%"\nassumed-noise = "0.1%"')
    assert verdicts(project, seconds=1.2e-3)[0] == "same"
    assert verdicts(project, "--threshold=10%", seconds=1.2e-3)[0] == "slower"


def test_a_change_that_spells_out_the_defaults_changes_no_setting(project):
    """A check has a caveat for each of these that a change alters or loosens."""
    project.write("ci-bench.toml", "explain = 0")
    project.benchmarks(HEALTHY.replace("return", "skip('nothing to time'); return"))
    project.branch()
    saved = project.outside / "saved.json"

    def policy_caveats(settings):
        project.write("ci-bench.toml", settings)
        output_of(project, "check", "--base=main", "--output", saved, status=4)
        return [one for one in read_json(saved)["caveats"] if one["kind"] == "policy"]

    assert policy_caveats(DEFAULTS) == []
    assert len(policy_caveats(DEFAULTS.replace("1200", "1201"))) == 1
