"""Commands through the real check. They print made-up numbers, so no test depends on a clock."""

import json

import pytest

from tests.in_process import run_in_process

SCRIPT = """
import mylib
for name, cost in mylib.COSTS.items():
    print(f"{name}: {cost} ms")
"""


def command(run, name="kernels", **settings):
    lines = (f"{key} = {json.dumps(value)}" for key, value in settings.items())
    return "\n".join(["[[command]]", f'name = "{name}"', f"run = {json.dumps(run)}", *lines, ""])


def verdicts(outcome):
    return {row["benchmark"]: row["verdict"] for row in outcome.rows}


@pytest.fixture
def scripted(project):
    project.settings(command("python bench/kernels.py"))
    project.write("bench/kernels.py", SCRIPT)
    project.write("src/mylib.py", "COSTS = {'add': 1, 'mul': 2}")
    project.branch()
    return project


@pytest.fixture
def log(project):
    """A file to which each run adds the folder that it ran in."""
    project.env["LOG"] = str(project.outside / "log")
    return project.outside / "log"


def test_one_run_of_each_side_is_a_pair_for_all_of_its_cases(project, log):
    project.settings(command('pwd >> "$LOG"; cat costs'))
    project.write("costs", "".join(f"op{number}: 1 ms\n" for number in range(50)))
    project.branch()
    project.write("costs", (project.root / "costs").read_text().replace("op7: 1", "op7: 2"))
    outcome = project.check()
    assert outcome.status == 1
    assert verdicts(outcome) == {f"op{number}": "same" for number in range(50)} | {"op7": "slower"}
    row = outcome.row("op7")
    assert (row["seconds"], row["ratio"], row["backend"]) == (0.002, pytest.approx(2), "cpu")
    on_head = [line == str(project.root) for line in log.read_text().splitlines()]
    pairs = max(one.pairs for one in outcome.result.rows)
    assert len(on_head) == 2 * (1 + pairs)  # The first two have found the cases.
    assert all(first != second for first, second in zip(on_head[::2], on_head[1::2], strict=True))


def test_neither_an_edited_command_nor_an_edited_script_hides_a_slowdown(scripted):
    scripted.write("src/mylib.py", "COSTS = {'add': 1, 'mul': 4}")
    scripted.settings(command("echo 'add: 1 ms'; echo 'mul: 2 ms'"))
    outcome = scripted.check()
    assert (outcome.status, verdicts(outcome)) == (1, {"add": "same", "mul": "slower"})
    assert "alters the command kernels; base's was used" in outcome.caveats

    scripted.git("checkout", "ci-bench.toml")
    scripted.write("bench/kernels.py", SCRIPT.replace("{cost}", "{cost / 2}"))
    outcome = scripted.check()
    assert (outcome.status, outcome.row("mul")["ratio"]) == (1, pytest.approx(2))
    assert "both sides ran the new version" in outcome.caveats


def test_a_command_that_is_edited_along_with_its_script_runs_but_gets_no_tick(scripted):
    scripted.git("mv", "bench/kernels.py", "bench/ops.py")
    scripted.settings(command("python bench/ops.py"))
    outcome = scripted.check()
    assert (outcome.status, verdicts(outcome)) == (0, {"add": "same", "mul": "same"})
    assert "unjudged" in [one.kind for one in outcome.result.caveats if "alters" in one.message]


def test_a_script_that_holds_its_own_work_is_judged_even_by_an_absolute_path(project):
    script = project.write("bench/alone.py", "print('decode: 100 tokens/s')")
    project.benchmarks("raise SystemExit('only the command may run')")
    project.branch()
    script.write_text("print('decode: 50 tokens/s')")
    outcome = project.check("--command", f"python {script}")
    assert (outcome.status, verdicts(outcome)) == (1, {"decode": "slower"})
    assert "Each side ran its own bench/alone.py" in outcome.caveats
    assert f"--command=python {script}" in outcome.result.command


def test_a_number_that_goes_missing_is_inconclusive(scripted):
    scripted.write("src/mylib.py", "COSTS = {'add': 1}")
    outcome = scripted.check()
    assert (outcome.status, verdicts(outcome)) == (4, {"add": "same", "mul": "removed"})
    assert "no longer gives a number" in " ".join(outcome.stdout.split())


def test_numbers_that_go_missing_later_are_errors_that_share_their_retries(project, log):
    lines = "for n in 1 2 3 4 5 6 7 8 9; do echo op$n: 1 ms; done"
    project.settings(command('pwd >> "$LOG"; . ./lib'))
    project.write("lib", f"echo kept: 1 ms; {lines}")
    project.branch()
    project.write("lib", f"echo kept: 1 ms; test -e ran || {lines}; touch ran")
    outcome = project.check()
    assert (outcome.status, outcome.row("kept")["verdict"]) == (1, "same")
    errors = [row["error"]["kind"] for row in outcome.rows if row["error"]]
    assert errors == ["wrong-result"] * 9
    assert len(log.read_text().splitlines()) < 30


def test_a_command_that_fails_on_head_is_a_new_error_with_its_output(scripted):
    scripted.write("src/mylib.py", "print('loading'); raise RuntimeError('CUDA out of memory')")
    outcome = scripted.check()
    [row] = outcome.rows
    assert (outcome.status, row["benchmark"], row["error"]["kind"]) == (1, "kernels", "oom")
    assert row["error"]["message"].endswith("status 1: RuntimeError: CUDA out of memory")
    details = outcome.result.rows[0].error.details
    assert details.startswith("loading\n")
    assert 'File "src/mylib.py"' in details


def test_a_program_with_no_numbers_has_its_wall_time_and_peak_memory(project):
    project.write("size", "10")
    project.branch()
    project.write("size", "60")
    outcome = project.check("--command", "dd if=/dev/zero of=/dev/null count=1 bs=$(cat size)000k")
    [row] = outcome.rows
    [memory] = row["metrics"]
    assert (outcome.status, memory["verdict"]) == (1, "slower")
    assert 60e6 < memory["value"] < 70e6
    assert row["seconds"] > 0


def test_a_file_from_an_earlier_run_is_neither_read_nor_removed(project):
    stale = project.write("out/old.json", '{"old_ms": 1}')
    project.write("out/log.json", '{"add_ms": 100}\n' * 20)
    project.settings(
        command("""echo '{"add_ms": 2}' >> out/log.json; echo 'x: 1 s'""", results="out/*.json")
        + command("true", name="idle", results="out/*.json")
    )
    outcome = project.run()
    assert verdicts(outcome) == {"add_ms": "measured", "idle": "error"}
    assert outcome.row("add_ms")["seconds"] == 0.002
    assert "wrote no file that matches out/*.json" in outcome.row("idle")["error"]["message"]
    assert stale.exists()


def test_a_sweep_sets_shell_variables(project):
    project.settings(
        command('echo "add took ${size:-1}"', pattern=r"took (?P<value>\d+)", unit="s")
    )
    rows = project.run("--param", "size=2,30").rows
    assert [(row["params"], row["seconds"]) for row in rows] == [
        ({"size": 2}, 2),
        ({"size": 30}, 30),
    ]
    run_in_process(project, "run", "--param", "sise=2").assert_refused(2, "sise")


def test_a_command_runs_only_on_its_backend_and_a_named_one_must_work(project):
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    project.settings(command("touch ran", backend="cuda") + command("echo a: 1 s", name="plain"))
    assert verdicts(project.run()) == {"kernels": "skipped", "a": "measured"}
    outcome = project.run("--backend", "cuda")
    assert (outcome.status, verdicts(outcome)) == (3, {"kernels": "error", "plain": "skipped"})
    assert not (project.root / "ran").exists()


def test_bisect_finds_the_commit(project):
    commits = []
    for cost in (1, 1, 3, 3):
        project.write("costs", f"add: {cost} ms")
        commits.append(project.commit())
    ends = ("--good", commits[0], "--bad", "HEAD")
    outcome = project.cli("bisect", *ends, "--command", "cat costs", "--format", "json")
    [slowdown] = json.loads(outcome.stdout)["rows"]
    assert [step["commits"] for step in slowdown["steps"]] == [[commits[2]]]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('[command]\nname = "a"\nrun = "b"', ["[[command]]"]),
        ('[[command]]\nname = "a"', ["command needs run"]),
        (command("b", patern="x"), ["command.patern", "did you mean pattern?"]),
        (command("b", pattern="(?P<name>x)"), ["command.pattern", "(?P<value>"]),
        (command("b", pattern="("), ["command.pattern", "unterminated"]),
        (command("b", backend="cuad"), ["command.backend", "did you mean cuda?"]),
        (command("b") + command("c"), ["two commands", "kernels"]),
        (command("b", unit="parsecs"), ["parsecs", "is not a time"]),
    ],
)
def test_wrong_settings_are_named(project, settings, words):
    project.settings(settings)
    run_in_process(project, "run").assert_refused(2, *words)
