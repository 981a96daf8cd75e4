"""What to do about a measure that has no verdict."""

import math

from ci_bench.judge.sequential import BUDGET_ENDED, INTERRUPTED, NO_WORK
from ci_bench.model.comparison import RowVerdict
from ci_bench.report.merge import SourcedRow

_ROUND_NUMBERS = (1, 1.5, 2, 3, 4, 5, 6, 8, 10)


def advice(sourced: SourcedRow, result: RowVerdict) -> str:
    """Return a sentence with names between backticks, or nothing where the reason says it all."""
    row, reason = sourced.row, result.reason or ""
    if row.error:
        return "Fix it to have it judged again."
    if result.verdict == "new":
        return "Run `ci-bench record` on the base branch, or check in pairs."
    if result.verdict == "skipped":
        return "Base runs it, so it is this change that skips it."
    if result.verdict != "unclear":
        return ""
    if reason.startswith(INTERRUPTED):
        return "Run it again."
    if reason.startswith(BUDGET_ENDED):
        needed = sourced.measurement and sourced.measurement.budget_needed
        if not needed:
            return "Raise `budget`."
        return f"A `budget` of {_rounded_up(needed):.0f} s should settle it."
    if reason == NO_WORK:
        return "Have the timed call do the work, and return its result."
    setting = result.measure.rule.setting
    # A reason for a stored verdict that holds advice of its own has it after a semicolon.
    if row.method == "stored":
        return "" if ";" in reason else "A check in pairs can settle it."
    if setting and ("too noisy" in reason or "must show the change" in reason):
        return f"More budget would not help. Use a quieter machine, or raise `{setting}`."
    return ""


def _rounded_up(seconds: float) -> float:
    scale = 10.0 ** math.floor(math.log10(seconds := max(seconds, 10)))
    return next(step * scale for step in _ROUND_NUMBERS if step * scale >= seconds)
