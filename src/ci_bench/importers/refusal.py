"""The limits of an import, and its words for what it cannot use."""

from collections.abc import Sequence

MAX_VALUES = 2_000_000
MAX_ROWS = 100_000
TOO_LARGE = f"it is over the limit of {MAX_ROWS:,} runs or {MAX_VALUES:,} values"
MAX_CASES = 100_000
TOO_MANY_CASES = f"it is over the limit of {MAX_CASES:,} cases in a run"


class Refusal(Exception):
    """Why a file cannot be imported, without the file's name."""


def quoted(text: str) -> str:
    return repr(text if len(text) <= 70 else f"{text[:70]}...")


def nothing_measured(causes: Sequence[str]) -> Refusal:
    return Refusal("; ".join(["it holds no measurement", *causes[:1]]))


def unusable_warnings(places: Sequence[str]) -> list[str]:
    if not places:
        return []
    return [f"{len(places)} value(s) are no measurement and are left out, such as {places[0]}"]
