"""Running a Triton file as `python FILE` would, to learn its reports."""

import ast
import inspect
import sys
import traceback
from pathlib import Path

from ci_bench import api
from ci_bench.worker.kinds.native import import_file
from ci_bench.worker.kinds.triton import absent_gpu
from ci_bench.worker.kinds.triton.interception import Interception, Report

_MAIN_TESTS = ("__name__ == '__main__'", "'__main__' == __name__")
_ARGUMENT_PARSERS = ("argparse", "click")


def reports_of(root: Path, file: str, interception: Interception) -> tuple[list[Report], bool]:
    """Return the file's reports, and whether they can run, which they cannot for want of a GPU."""
    path, can_run = root / file, True
    try:
        _run(root, file, interception)
    except (Exception, SystemExit) as error:
        if not absent_gpu.explains(error):
            raise
        if isinstance(error, ModuleNotFoundError):
            raise api.Skipped(f"{error.name} is not installed, and there is no GPU") from None
        interception.reports.pop(str(path), None)
        absent_gpu.run_what_can(root, path, _MAIN_TESTS)
        can_run = False
    noted = interception.reports.get(str(path), [])
    were_run = {id(report.function) for report in noted if report.was_run}
    reports = [
        report
        for report in noted
        if report.was_run or (id(report.function) not in were_run and _needs_no_keywords(report))
    ]
    if not (reports or can_run):
        raise api.Skipped(absent_gpu.REASON)
    return reports, can_run


def _run(root: Path, file: str, interception: Interception) -> None:
    """Import the file, and then run its main block, where `run` is often given further arguments.

    It keeps a name of its own, since compilers look a function's module up by its name.
    """
    path = root / file
    try:
        module = sys.modules[import_file(root, file)]
        for statement in ast.parse(path.read_bytes()).body:
            if isinstance(statement, ast.If) and ast.unparse(statement.test) in _MAIN_TESTS:
                block = compile(ast.Module(statement.body, []), path, "exec", dont_inherit=True)
                exec(block, vars(module))
    except SystemExit as ending:
        has_reports = any(map(_needs_no_keywords, interception.reports.get(str(path), ())))
        if ending.code and _is_from_a_parser(ending) and not has_reports:
            message = "it needs command-line arguments before it has a report; give them defaults"
            raise RuntimeError(message) from ending
        if not has_reports or (ending.code and not _is_from_a_parser(ending)):
            raise


def _is_from_a_parser(ending: SystemExit) -> bool:
    *_, (frame, _) = traceback.walk_tb(ending.__traceback__)
    return str(frame.f_globals.get("__name__")).startswith(_ARGUMENT_PARSERS)


def _needs_no_keywords(report: Report) -> bool:
    """Tell whether the function can be called with what its plots, and any `run`, have given."""
    try:
        for plot in report.plots:
            names = (*plot.x_names, plot.line_arg, *plot.args, *report.keywords)
            inspect.signature(report.function).bind(**dict.fromkeys(names))
    except TypeError:
        return False
    return True
