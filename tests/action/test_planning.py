"""Stage plan, the settings behind it, and pull requests that are left out."""

import json

import pytest

from ci_bench.github.action.plan import PlannedJob
from tests.github import events
from tests.report.results import BASE, HEAD, row

PULL_REQUEST = events.pull_request(merge=HEAD, head="b" * 40, base=BASE)


@pytest.fixture
def plan(use_action):
    def plan(event=PULL_REQUEST, **inputs):
        step = use_action(event, stage="plan", **inputs)
        return json.loads(step.outputs["matrix"]) if step.status == 0 else step.log

    return plan


def test_the_default_fleet_is_a_cuda_box_and_a_mac_with_named_backends(plan):
    assert [(one["labels"], one["backends"], one["check-args"]) for one in plan()] == [
        (["self-hosted", "cuda"], "cpu,cuda", "--runners=2"),
        (["self-hosted", "macOS"], "mps,mlx_gpu", "--runners=2"),
    ]


@pytest.mark.parametrize("key", ["default", "nightly"])
def test_each_shard_is_a_job_that_the_publisher_recognises(plan, tmp_path, key):
    machine = '[github.fleet.box]\nlabels = "gpu"\nbackend = "cuda"\nshards = 3\ndevice-id = 1'
    (tmp_path / "ci-bench.toml").write_text(machine)
    entries = plan(key=key)
    assert [one["args"] for one in entries] == ["--shard=1/3", "--shard=2/3", "--shard=3/3"]
    assert {(one["device-id"], one["runner"]) for one in entries} == {("1", "box")}
    jobs = [PlannedJob.from_name(f"measure {one['name']}", key) for one in entries]
    assert [job.artifact for job in jobs] == [one["artifact"] for one in entries]
    assert not any(set(one["artifact"]) & set('\\/":<>|*?') for one in entries)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"runner": "mac"}, {"mac": "mps,mlx_gpu"}),
        ({"backends": "cuda_compile"}, {"cuda-box": "cuda_compile"}),
        ({"backends": "cpu, mps"}, {"cuda-box": "cpu", "mac": "cpu,mps"}),
    ],
)
def test_a_sweep_gives_each_backend_to_the_machines_that_have_it(plan, inputs, expected):
    assert {one["runner"]: one["backends"] for one in plan(**inputs)} == expected


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"runner": "max"}, "no runner 'max', only cuda-box, mac"),
        ({"runner": "mac", "backends": "cuda"}, "none of the runners mac has the backend cuda"),
        ({"backends": "cdua"}, "cdua"),
    ],
)
def test_a_sweep_that_cannot_be_met_is_refused(plan, inputs, cause):
    assert cause in plan(**inputs)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[github]\ndedline = 1", "github.dedline is not a setting; did you mean deadline?"),
        ("[github]\ndeadline = '10m'", "github.deadline cannot be '10m'"),
        ("[github]\ndashboard-url = 'javascript:x'", "write an address such as"),
        ("[github.fleet]", "github.fleet cannot be {}"),
        ("[github.fleet]\nbox = 'cuda'", "github.fleet.box cannot be 'cuda': it should be a table"),
        ("[github.fleet.box]\nlabels = 'a'", "github.fleet.box needs backend"),
        ("[github.fleet.'a b']\nlabels = 'a'\nbackend = 'cpu'", "a runner's name is 1 to 64"),
        ("[github.fleet.a]\nlabels = 'a'\nbackend = 'cpu'\nshard = 2", "did you mean shards?"),
    ],
)
def test_a_mistake_in_the_settings_is_named(plan, tmp_path, text, cause):
    (tmp_path / "ci-bench.toml").write_text(text)
    assert cause in plan()


@pytest.mark.parametrize(
    ("patterns", "files", "measured"),
    [
        (["src"], ["src/a/b.py"], True),
        (["src/"], ["src2/b.py", "docs/src"], False),
        (["**/*.py"], ["setup.py"], True),
        (["src/**/*.cu"], ["src/k.cu"], True),
        (["src/**", "!*.md"], ["src/README.md"], False),
        (["!docs"], ["docs/a.md"], False),
        (["!docs"], ["docs/a.md", "a.py"], True),
        (["src"], [{"filename": "attic/a.py", "previous_filename": "src/a.py"}], True),
        (["src"], ["docs/a.md"] * 150 + ["src/a.py"], True),
        (["src"], ["docs/a.md"] * 3000 + ["src/a.py"], True),
    ],
)
def test_only_paths(api, fleet, plan, patterns, files, measured):
    fleet.configure(f"only-paths = {patterns}")
    api.files = files
    assert bool(plan()) == measured


def test_a_label_measures_only_if_it_is_the_one_that_asks_for_it(api, fleet, plan):
    assert plan(events.labelled(PULL_REQUEST, "accept-slowdown")) == []
    fleet.configure('only-label = "Benchmark"')
    assert plan() == plan(events.labelled(PULL_REQUEST, "benchmark", "unlabeled")) == []
    api.add_label("benchmark")
    assert len(plan(events.labelled(PULL_REQUEST, "benchmark"))) == len(plan()) == 2
    assert plan(events.labelled(PULL_REQUEST, "another")) == []


@pytest.mark.parametrize(("changed", "measured"), [("base", True), ("title", False)])
def test_an_edit_measures_only_if_it_is_of_the_base(plan, changed, measured):
    assert bool(plan(events.edited(PULL_REQUEST, changed))) == measured


def test_drafts_are_measured_unless_the_settings_say_not_and_are_then_not_green(api, fleet, plan):
    api.draft = True
    assert plan()
    fleet.configure("drafts = false")
    assert (plan(), bool(plan(events.push(HEAD)))) == ([], True)
    fleet.stage("publish")
    assert api.status() == "pending"


@pytest.mark.parametrize("fork", [False, True])
@pytest.mark.parametrize("setting", ['only-label = "x"', 'only-paths = "src"'])
def test_a_pull_request_that_is_left_out_gets_a_green_status_and_no_comment(
    api, fleet, setting, fork
):
    if fork:
        fleet.from_a_fork()
    fleet.configure(setting)
    assert fleet.stage("publish").outputs["verdict"] == "skipped"
    assert (api.status(), api.comments) == ("success", [])
    assert api.statuses[0]["description"].startswith("Not measured: it")


def test_leaving_out_does_not_erase_a_verdict_but_does_retire_an_older_commits(api, fleet):
    fleet.measure(row("attention", "slower", 1.3))
    fleet.configure('only-label = "x"')
    fleet.relabel()
    assert api.status() == "failure"
    fleet.push()
    fleet.stage("publish")
    assert (api.status(), "Not measured" in fleet.headline) == ("success", True)
