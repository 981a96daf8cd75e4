import subprocess
import sys


def test_a_job_that_only_measures_does_not_load_pygithub():
    script = "import sys, ci_bench.github.action.stages; print('github' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
