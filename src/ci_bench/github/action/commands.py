"""The stages that only run a command: bisect and dashboard."""

from ci_bench.errors import ExitStatus, InfrastructureError, UsageError
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.action.processes import command_error, run_ci_bench
from ci_bench.github.action.project_environment import prepare_python
from ci_bench.github.action.workspace import require_checkout
from ci_bench.github.job import new_folder, set_output, write_summary


def bisect(inputs: Inputs) -> ExitStatus:
    """Bisect from the input `base`, which is good, to the checkout, and write the job summary."""
    if not inputs.base or not inputs.filter:
        raise UsageError("stage bisect needs the inputs base, a good ref, and filter, the case")
    require_checkout()
    answer = new_folder("bisect") / "answer.md"
    arguments = [f"--good={inputs.base}", "--bad=HEAD", "--format=markdown"]
    with answer.open("wb") as file:
        status = run_ci_bench(
            ["bisect", *arguments, *inputs.measuring_flags, *inputs.args],
            prepare_python(inputs.install),
            file,
        )
    if not (text := answer.read_text(encoding="utf-8")):
        raise command_error("bisect", status, lacking="answer")
    write_summary(text)
    # Finding the commit that regressed is a success for this stage.
    return ExitStatus.FINE if status == ExitStatus.REGRESSION else ExitStatus(status)


def build_dashboard(inputs: Inputs) -> ExitStatus:
    folder = new_folder("dashboard") / "site"
    if run_ci_bench(["dashboard", f"--output={folder}", f"--store={inputs.store}", *inputs.args]):
        raise InfrastructureError("the dashboard was not built; the log says why")
    set_output("reports", folder)
    return ExitStatus.FINE
