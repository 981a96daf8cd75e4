"""What a check does first, so that a mistake or an interruption costs little."""

from ci_bench.config.project import Project
from ci_bench.measure.pool import WorkerGroup, WorkerPool
from ci_bench.measure.progress import Progress
from tests.scratch_project import COSTED, HEALTHY


def test_a_mistyped_filter_is_refused_before_base_is_built(project):
    log = project.outside / "built"
    project.settings(f'setup = "echo $CI_BENCH_SIDE >> {log}"')
    project.benchmarks(HEALTHY)
    project.branch()
    project.check("-k", "helthy").assert_refused(2, "found no benchmark", "helthy", "mean healthy?")
    assert log.read_text().split() == ["head"]

    log.unlink()
    assert project.check("-k", "HEALTHY and not slow").status == 0
    # Base's setup may have installed itself into a shared environment, so head's runs last.
    assert log.read_text().split() == ["base", "head"]


def test_the_verdicts_are_saved_before_profiling(project):
    copy, output = project.outside / "seen.json", project.outside / "output.json"
    project.write("mylib.py", "SECONDS = 0.0005")
    project.benchmarks(
        f"""
        import shutil, sys, time, mylib

        @benchmark(framework="python")
        def sleepy(device):
            def call():
                if sys.gettrace():  # Only the profiler traces.
                    shutil.copy({str(output)!r}, {str(copy)!r})
                time.sleep(mylib.SECONDS)
            return call
        """
    )
    project.branch()
    project.write("mylib.py", "SECONDS = 0.01")
    outcome = project.check("--output", output)
    outcome.file = copy
    assert (outcome.row("sleepy")["verdict"], outcome.row("sleepy")["explanation"]) == (
        "slower",
        None,
    )
    outcome.file = output
    assert outcome.row("sleepy")["explanation"]


def test_a_tree_is_changed_only_after_its_workers_have_ended(project):
    project.write("helper.py", "own")
    commit = project.commit()
    project.write("helper.py", "head's")
    found = Project.find(project.root)
    with (
        WorkerPool(found, {}, Progress()) as pool,
        pool.check_out(commit, found.settings, "base") as base,
        WorkerGroup(pool, [base]) as group,
    ):
        base.set_overlay(project.root, ["helper.py"])
        seen = []
        for version in ("own", "own", "head", "own"):
            [worker] = group.ready(version=version)
            seen.append((worker, (base.root / "helper.py").read_text()))
        assert [text for _, text in seen] == ["own", "own", "head's", "own"]
        assert seen[0][0] is seen[1][0]
        assert [worker.alive for worker, _ in seen] == [False, False, False, True]


def test_a_version_file_that_a_set_up_imports_reaches_base(project):
    project.write(".gitignore", "_version.py")
    project.write("_version.py", "")
    project.write("mylib.py", "COST = 1")
    project.benchmarks(COSTED.replace("    def call", "    import _version\n    def call"))
    project.branch()
    project.write("mylib.py", "COST = 2")
    assert project.check().cost_ratio == 2
