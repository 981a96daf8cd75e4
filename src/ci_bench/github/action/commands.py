"""The stages that run one command: bisect, and the dashboard."""

from ci_bench.errors import ExitStatus, InfrastructureError, UsageError
from ci_bench.github import runner
from ci_bench.github.action.command import new_folder, run_ci_bench
from ci_bench.github.action.inputs import Inputs
from ci_bench.github.action.measuring import default_python


def bisect(inputs: Inputs) -> ExitStatus:
    """From `base`, which is good, to the checkout."""
    if not inputs.base or not inputs.filter:
        raise UsageError("stage bisect needs the inputs base, a good ref, and filter, the case")
    answer = new_folder("bisect") / "answer.md"
    arguments = [f"--good={inputs.base}", "--bad=HEAD", "--format=markdown"]
    with answer.open("wb") as file:
        status = run_ci_bench(
            ["bisect", *arguments, *inputs.measuring_flags, *inputs.args], default_python(), file
        )
    if not (text := answer.read_text(encoding="utf-8")):
        failure = UsageError if status == ExitStatus.USAGE else InfrastructureError
        raise failure(f"bisect ended with status {status} and no answer; the log says why")
    runner.write_summary(text)
    # Finding the commit is what was asked for.
    return ExitStatus.FINE if status == ExitStatus.REGRESSION else ExitStatus(status)


def build_dashboard(inputs: Inputs) -> ExitStatus:
    folder = new_folder("dashboard") / "site"
    if run_ci_bench(["dashboard", f"--output={folder}", f"--store={inputs.store}", *inputs.args]):
        raise InfrastructureError("the dashboard was not built; the log says why")
    runner.set_output("reports", folder)
    return ExitStatus.FINE
