"""Lines for stderr, whatever users' text they hold."""

import sys


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}.")


def say(line: str) -> None:
    from ci_bench.report.wording import one_line

    print(one_line(line), file=sys.stderr)
