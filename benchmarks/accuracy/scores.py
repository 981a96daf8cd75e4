"""Scores the trials of one tool in one scenario."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median

from benchmarks.accuracy.cases import STALL, UNCHANGED
from benchmarks.accuracy.journal import Entry


def score(trials: Sequence[Entry], pacers: Mapping[str, Sequence[Entry]]) -> dict[str, str | None]:
    """Each measure's text, or None where it does not apply. A failed trial counts only as that.

    `pacers` holds the trials of the tools against whose time this one's is set.
    """
    done = [trial for trial in trials if "failure" not in trial]
    cases = [case for trial in done for case in trial["cases"]]

    def called(change: str, verdict: str) -> str | None:
        return _share(case["verdict"] == verdict for case in cases if case["change"] == change)

    def with_any(wrong: Callable[[Entry], bool]) -> str | None:
        return _share(any(map(wrong, trial["cases"])) for trial in done)

    def intervals_holding(changed: bool) -> str | None:
        # A stall has no one true ratio: it moves the total and leaves the median.
        return _share(
            case["interval"][0] <= case["true_ratio"] <= case["interval"][1]
            for case in cases
            if case.get("interval") and case["change"] != STALL
            if (case["change"] != UNCHANGED) == changed
        )

    seconds = [trial["seconds"] for trial in done]
    peaks = [trial["peak_megabytes"] for trial in done if trial["peak_megabytes"]]
    return {
        "pull requests judged": f"{len(done)} of {len(trials)}",
        "pull requests with a false `slower`": with_any(
            lambda case: case["change"] == UNCHANGED and case["verdict"] == "slower"
        ),
        # No case is ever made faster.
        "pull requests with a false `faster`": with_any(lambda case: case["verdict"] == "faster"),
        "unchanged cases called `slower`": called(UNCHANGED, "slower"),
        "unchanged cases left `unclear`": called(UNCHANGED, "unclear"),
        "+10% caught": called("+10%", "slower"),
        "+5% caught": called("+5%", "slower"),
        "+3% caught": called("+3%", "slower"),
        "+5% called `same`": called("+5%", "same"),
        "stall caught": called(STALL, "slower"),
        "95% intervals that hold the true ratio, unchanged": intervals_holding(changed=False),
        "95% intervals that hold the true ratio, slowed": intervals_holding(changed=True),
        "median time": f"{median(seconds):.1f} s" if seconds else None,
        "longest time": f"{max(seconds):.1f} s" if seconds else None,
        **{
            f"time over that of {tool}, median": _time_against(done, theirs)
            for tool, theirs in pacers.items()
        },
        "controller's peak memory": f"{max(peaks):.0f} MB" if peaks else None,
    }


def _time_against(trials: Sequence[Entry], others: Sequence[Entry]) -> str | None:
    theirs = {(other["seed"], other["index"]): other.get("seconds") for other in others}
    shares = [
        trial["seconds"] / seconds
        for trial in trials
        if (seconds := theirs.get((trial["seed"], trial["index"])))
    ]
    return f"{median(shares):.2f} (n={len(shares)})" if shares else None


def _share(outcomes: Iterable[bool]) -> str | None:
    listed = list(outcomes)
    return f"{sum(listed)}/{len(listed)} ({sum(listed) / len(listed):.1%})" if listed else None
