"""The files that `init` writes, and those that it leaves alone."""

import os
import re
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from ci_bench.config.settings import GitHubSettings
from ci_bench.github.destination import KEY
from ci_bench.measure.build_cache import cache_folder
from tests.action.shipped import EXAMPLES, example_workflows, load
from tests.init.newcomer import PACKAGE, USES, next_steps
from tests.optional_tools import require_tool
from tests.scratch_project import HEADER, HEALTHY

ON = True  # As YAML reads that key.
EXTRAS = ["--forks", "--watch", "--nightly", "--dashboard", "--bisect"]


def test_the_examples_are_what_the_templates_give():
    for path in EXAMPLES.iterdir():
        assert path.read_text() == example_workflows().text(path.stem)


def test_workflows_pass_the_linters_and_odd_names_stay_text(newcomer):
    branch, folder = "c++/it's\"#1,{é}", "a: b/${{ x }} #'\U0001f600"
    newcomer.git("switch", "-qc", branch)
    files = {"pyproject.toml": PACKAGE, "lib.py": "import torch", "requirements; bench.txt": ""}
    newcomer.has(files | {f"{folder}/{name}": text for name, text in files.items()})
    assert next_steps(newcomer.init(*EXTRAS)) == ["ci-bench check --base 'c++/it'\"'\"'s\"#1,{é}'"]
    assert "Wrote" in newcomer.init(*EXTRAS, cwd=newcomer.root / folder)
    assert "Wrote" not in newcomer.init(*EXTRAS, cwd=newcomer.root / folder)

    workflows = sorted(newcomer.workflows.iterdir())
    subprocess.run([require_tool("actionlint"), *workflows], check=True)
    plain = [path for path in workflows if "-a-b-" not in path.name]  # It dislikes an escaped ${{.
    subprocess.run([require_tool("zizmor"), "--offline", "--strict-collection", *plain], check=True)
    assert len({load(path)["name"] for path in workflows}) == 8
    pushes = load(newcomer.workflows / "benchmarks.yml")[ON]["push"]
    assert pushes["branches"] == [branch.replace("+", r"\+")]
    assert "-r 'requirements; bench.txt'" in newcomer.steps()[2]["with"]["install"]
    places = {
        (step["with"].get("key"), step["with"].get("working-directory"))
        for path in newcomer.workflows.glob("*-a-b-*")
        for job in load(path)["jobs"].values()
        for step in job["steps"]
        if step.get("uses") == USES
    }
    [(key, directory)] = places
    assert re.fullmatch(KEY, key) and directory == folder.replace("${{", "${{ '$' }}{{")


@pytest.mark.parametrize(
    ("source", "flags", "backends"),
    [
        ("", [], {"hosted": ["cpu"]}),
        ("import mlx", [], {"hosted": ["mlx_cpu"]}),
        ("import mlx", ["--fleet", "mac"], {"mac": ["mlx_gpu"]}),
        (
            "import torch",
            ["--fleet", "cuda", "--fleet", "hosted"],
            {"cuda-box": ["cpu", "cuda"], "hosted": ["cpu"]},
        ),
    ],
)
def test_the_fleet_has_the_backends_of_the_frameworks(newcomer, source, flags, backends):
    newcomer.has({"lib.py": source})
    printed = newcomer.init(*flags)
    fleet = newcomer.read_settings().github.fleet
    assert {name: machine.backend for name, machine in fleet.items()} == backends
    assert ("require approval" in printed) == bool(flags)


def test_both_frameworks_on_both_machines_are_the_default_fleet(newcomer):
    newcomer.has({"lib.py": "import torch\nimport mlx"})
    newcomer.init("--fleet", "cuda,mac")
    assert newcomer.read_settings().github.fleet == GitHubSettings().fleet


def test_a_second_run_changes_nothing_and_only_restores_what_is_gone(newcomer):
    newcomer.has({"pyproject.toml": PACKAGE})
    newcomer.init()
    first = newcomer.snapshot()
    assert "Wrote" not in newcomer.init("--fleet", "mac", "--uses", "other/place@v1")
    (newcomer.workflows / "benchmarks.yml").unlink()
    newcomer.init()
    assert newcomer.snapshot() == first


def test_settings_are_kept_and_what_they_lack_is_spelled_out(newcomer):
    settings = PACKAGE + "[tool.ci-bench]\n"
    newcomer.has({"pyproject.toml": settings, "perf/bench_a.py": HEADER + HEALTHY})
    printed = newcomer.init()
    assert newcomer.git("status", "--porcelain") == "?? .github/"
    assert next_steps(printed) == ["ci-bench check perf/bench_a.py --base main"]
    newcomer.write("pyproject.toml", settings + "\n".join(re.findall(r"(?m)^ {6}(.*)", printed)))
    mended = newcomer.read_settings()
    assert (mended.paths, list(mended.github.fleet)) == (["perf"], ["hosted"])


@pytest.mark.parametrize("file", ["benchmarks.yml", "speed.yaml"])
def test_another_workflow_keeps_its_file_and_its_title(newcomer, file):
    theirs = "name: Benchmarks\non: pull_request\n"
    newcomer.has({newcomer.workflows / file: theirs})
    newcomer.init("--forks")
    assert (newcomer.workflows / file).read_text() == theirs
    title = load(newcomer.workflows / "ci-bench-benchmarks.yml")["name"]
    forks = load(newcomer.workflows / "benchmarks-forks.yml")
    assert forks[ON]["workflow_run"]["workflows"] == [title] != ["Benchmarks"]
    assert "Wrote" not in newcomer.init()


@pytest.mark.parametrize(
    "events", ["on: pull_request", "on:\n  - push\n  - pull_request", '"on": [push, pull_request]']
)
def test_a_workflow_that_already_runs_ci_bench_gets_no_twin(newcomer, events):
    newcomer.has({newcomer.workflows / "ci.yml": f"{events}\n      - uses: {USES}\n"})
    assert "Kept as they are:\n  .github/workflows/ci.yml\n" in newcomer.init()
    assert [path.name for path in newcomer.workflows.iterdir()] == ["ci.yml"]


@pytest.mark.parametrize("events", ["push", "push # Not pull_request.", "\n  push:"])
def test_a_workflow_that_runs_ci_bench_only_on_pushes_leaves_pull_requests_to_ours(
    newcomer, events
):
    theirs = f"name: Nightly\non: {events}\njobs:\n      - uses: {USES}\n"
    newcomer.has({newcomer.workflows / "benchmarks.yml": theirs})
    newcomer.init()
    assert "pull_request" in load(newcomer.workflows / "ci-bench-benchmarks.yml")[ON]
    assert "Wrote" not in newcomer.init()


def test_the_measuring_jobs_check_out_submodules(newcomer):
    newcomer.has({".gitmodules": "", "inner/pyproject.toml": PACKAGE})
    assert "private submodule" in newcomer.init(cwd=newcomer.root / "inner")
    assert newcomer.steps("benchmarks-inner.yml")[0]["with"]["submodules"] == "recursive"
    assert "submodules" not in newcomer.steps("benchmarks-inner.yml", "publish")[0]["with"]


def test_a_link_is_not_written_through_and_an_ignored_file_is_named(newcomer):
    newcomer.has({".gitignore": "*.toml"})
    (newcomer.root / "benchmarks").mkdir()
    (newcomer.root / "benchmarks/bench_python.py").symlink_to(newcomer.outside / "absent")
    assert "Git ignores ci-bench.toml" in newcomer.init()
    assert not (newcomer.outside / "absent").exists()


@pytest.mark.parametrize(
    ("files", "flags", "cause"),
    [
        ({}, ["--uses", "owner/repo"], "OWNER/REPO@REF"),
        ({}, ["--uses", "owner/repo@v1\nrun: x"], "OWNER/REPO@REF"),
        ({}, ["--fleet", "tpu"], "hosted, cuda, mac"),
        ({"lib.py": "import mlx"}, ["--fleet", "cuda"], "no backend for MLX"),
        ({".github": ""}, [], "in the way"),
        ({"pyproject.toml": "["}, [], "not valid TOML"),
        ({"ci-bench.toml": 'paths = "../out"'}, [], "outside the repository"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(newcomer, files, flags, cause):
    newcomer.has(files)
    newcomer.try_init(*flags).assert_refused(2, cause)
    assert newcomer.git("status", "--porcelain") == ""


def test_hosted_runners_keep_the_build_that_init_has_written(newcomer):
    def cache_steps(*flags):
        (newcomer.workflows / "benchmarks.yml").unlink(missing_ok=True)
        newcomer.init(*flags)
        return [one for one in newcomer.steps() if one.get("uses", "").startswith("actions/cache")]

    newcomer.has({"setup.py": "setup(ext_modules=[])"})
    [step] = cache_steps()
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=""):
        assert Path(step["with"]["path"]).expanduser().resolve() == cache_folder()
    workflow = newcomer.workflows / "benchmarks.yml"
    subprocess.run([require_tool("actionlint"), workflow], check=True)
    subprocess.run([require_tool("zizmor"), "--offline", workflow], check=True)
    assert cache_steps("--fleet", "cuda") == []
    newcomer.settings("setup = 'sudo make install'")
    assert cache_steps() == []
