"""What `doctor` found and what to do about it, as plain text for pasting into a bug report."""

import contextlib
import getpass
import os
import platform
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ci_bench.errors import ExitStatus
from ci_bench.git.command import without_credentials
from ci_bench.model.comparison import MeasureVerdict, Verdict
from ci_bench.model.run import Failure
from ci_bench.report.wording import change, change_range, duration, one_line
from ci_bench.worker.backends import BACKENDS, DEVICE_KINDS
from ci_bench.worker.frameworks.registry import ARRAY_FRAMEWORKS

State = Literal["works", "does not work", "unsound", "too noisy"]
_GRAVEST_FIRST: tuple[State, ...] = ("unsound", "too noisy", "works")

_ABOUT_DOUBLE = (1.5, 2.7)
"""A larger product uses caches and cores differently. Work that is not waited for gives about 1."""
_CLEARLY_MORE = 1.25


@dataclass(frozen=True)
class Fault:
    reason: str
    remedy: str
    harmless: bool = False
    """Whether the backend also runs benchmarks that do not need what is missing."""


@dataclass(frozen=True)
class Timing:
    """What one clock has made of each trial."""

    seconds: float | None
    """The time of one call of the unchanged work."""
    doubled: MeasureVerdict
    unchanged: MeasureVerdict
    pairs: int
    smallest_slowdown: float | None
    slowed: MeasureVerdict
    hidden: tuple[MeasureVerdict, MeasureVerdict] | None = None
    """The device time and the wall time of a heavier kernel behind a slow launch."""

    @property
    def state(self) -> State:
        states = {
            state_of_doubling(self.doubled),
            _state_of(self.unchanged, "same"),
            _state_of(self.slowed, "slower"),
        }
        if self.hidden:
            on_device, wall = self.hidden
            states |= {_state_of(on_device, "slower"), _state_of(wall, "same")}
        return next(one for one in _GRAVEST_FIRST if one in states)


@dataclass(frozen=True)
class BackendDiagnosis:
    """A backend with its wall time, or else its device time."""

    name: str
    facts: dict[str, str]
    fault: Fault | None
    timing: Timing | None
    clock_fault: str | None = None
    """How the clock failed the quick test, after which `check` gives no verdicts."""

    @property
    def state(self) -> State:
        if self.fault:
            return "does not work"
        if self.clock_fault:
            return "unsound"
        return self.timing.state if self.timing else "works"


@dataclass(frozen=True)
class Diagnosis:
    facts: dict[str, str]
    backends: list[BackendDiagnosis]
    named: bool
    """Whether the user chose the backends, in which case each must work."""
    has_git: bool
    threshold: float
    assumed_cases: int
    caveats: list[str]
    slowdown: float = 0.05
    """The share of work that the slowed and the hidden trial add."""

    @property
    def status(self) -> ExitStatus:
        states = {one.state for one in self.backends}
        broken = any(one.fault and not one.fault.harmless for one in self.backends)
        unusable = not self.has_git or states == {"does not work"}
        if unusable or "unsound" in states or (self.named and broken):
            return ExitStatus.INFRASTRUCTURE
        return ExitStatus.INCONCLUSIVE if "too noisy" in states else ExitStatus.FINE


def _state_of(found: MeasureVerdict, right: Verdict) -> State:
    if found.verdict == right:
        return "works"
    return "too noisy" if found.verdict == "unclear" else "unsound"


def state_of_doubling(doubled: MeasureVerdict) -> State:
    if doubled.ratio is None or doubled.interval is None:
        return "too noisy"
    (least, most), (low, high) = _ABOUT_DOUBLE, doubled.interval
    if least <= doubled.ratio <= most and low > _CLEARLY_MORE:
        return "works"
    return "unsound" if high < least or low > most else "too noisy"


_BY_SYMPTOM = {
    **{symptom: fix for one in ARRAY_FRAMEWORKS for symptom, fix in one.remedies.items()},
    **{symptom: fix for kind in DEVICE_KINDS for symptom, fix in kind.remedies.items()},
    r"out of memory": "end the other processes on the device, or choose another with --device-id",
    r"Python\.h": "install Python's headers (python3-dev on Debian and Ubuntu)",
    r"working C\+\+ compiler|find C compiler": "install g++, or on a Mac the command line tools",
}


def remedy(backend: str, failure: Failure, known_remedy: str | None = None) -> str:
    """Say what to do about a backend that does not work.

    `known_remedy` comes with the failure where ci-bench itself refused the backend.
    """
    if advice := BACKENDS[backend].device.remedy_on(platform.system()) or known_remedy:
        return advice
    for text in (failure.message, failure.details):
        for symptom, advice in _BY_SYMPTOM.items():
            if re.search(symptom, text):
                return advice
    return "check that the framework works by itself; if it does, report this output as a bug"


_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|KEY", re.IGNORECASE)
_SHORTEST_SECRET = 8


def without_private_details(text: str) -> str:
    """Take out what should not reach a public bug report: secrets, and the user's name."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, "<secret>")
    text = without_credentials(text)
    with contextlib.suppress(RuntimeError):  # A container's user may have no home.
        for home in {Path.home(), Path.home().resolve()} - {Path("/")}:
            text = re.sub(rf"{re.escape(str(home))}(?![\w-])", "~", text)
    with contextlib.suppress(KeyError, OSError):  # It may have no name either.
        # Only within a path: a user may well be called runner, or cuda.
        user = re.compile(rf"(?<![^\W_]){re.escape(getpass.getuser())}(?![^\W_])")
        text = re.sub(r"\S*/\S*", lambda path: user.sub("<user>", path[0]), text)
    return text


_REMEDIES_BY_STATE: dict[State, str] = {
    "unsound": "run doctor again on the idle machine; if it stays so, report this output as a bug",
    "too noisy": "stop other work on this machine or raise the threshold, and run doctor again",
}
_SUMMARIES: dict[State, str] = {
    "works": "Working",
    "does not work": "Not working",
    "unsound": "Unsound timing",
    "too noisy": "Too noisy to tell",
}


def render_diagnosis(diagnosis: Diagnosis) -> str:
    sections = [
        list(_aligned(diagnosis.facts)),
        *(
            [f"{one.name}: {one.state}", *_aligned(_details(one, diagnosis.slowdown), "  ")]
            for one in diagnosis.backends
        ),
    ]
    if diagnosis.caveats:
        sections.append(["Caveats", *(f"  - {one_line(one)}" for one in diagnosis.caveats)])
    sections.append(list(_summary(diagnosis)))
    return "\n\n".join("\n".join(section) for section in sections)


def _details(backend: BackendDiagnosis, slowdown: float) -> dict[str, str]:
    details = {"with": ", ".join(f"{name} {value}" for name, value in backend.facts.items())}
    if backend.fault:
        return details | {"reason": backend.fault.reason, "fix": backend.fault.remedy}
    if backend.clock_fault:
        details["reason"] = backend.clock_fault
    elif timing := backend.timing:
        smallest = timing.smallest_slowdown
        details |= {
            "twice the work": _doubling(timing),
            f"{slowdown:.0%} more work": _judged(timing.slowed, "slower"),
            "unchanged code": f"{_judged(timing.unchanged, 'same')} in {timing.pairs} pairs",
        }
        if timing.hidden:
            on_device, wall = timing.hidden
            details["behind slow launches"] = _judged(on_device, "slower")
            details["and its wall time"] = _judged(wall, "same")
        details["detects"] = (
            f"a slowdown of {smallest:.1%}" if smallest else "no slowdown under 100%"
        )
    else:
        details["timing"] = "passed the quick test only"
    return details | {"fix": _REMEDIES_BY_STATE.get(backend.state, "")}


def _doubling(timing: Timing) -> str:
    ratio, interval = timing.doubled.ratio, timing.doubled.interval
    if ratio is None or interval is None:
        return str(timing.doubled.reason)
    return (
        f"{ratio:.2f} times the time (95%: {interval[0]:.2f} to {interval[1]:.2f}), "
        f"from a call of {duration(timing.seconds)}"
    )


def _judged(found: MeasureVerdict, right: Verdict) -> str:
    if found.ratio is None:
        return str(found.reason)
    is_wrong = _state_of(found, right) == "unsound"
    verdict = f"wrongly called {found.verdict}" if is_wrong else found.verdict
    return f"{change(found.ratio)} (95%: {change_range(found.interval)}), {verdict}"


def _summary(diagnosis: Diagnosis) -> Iterator[str]:
    if not diagnosis.has_git:
        yield "Nothing was timed: install git, which this test and `check` need."
    if any(one.timing for one in diagnosis.backends):
        yield (
            f"Detected means caught nine times in ten, among {diagnosis.assumed_cases} cases, "
            f"at a threshold of {diagnosis.threshold * 100:g}%."
        )
    untimed = any(one.state == "works" and not one.timing for one in diagnosis.backends)
    if untimed and diagnosis.has_git:
        yield "To test the timing of a compiled backend, name it with --backend."
    for state, title in _SUMMARIES.items():
        if names := [one.name for one in diagnosis.backends if one.state == state]:
            yield f"{title}: {', '.join(names)}"


def _aligned(values: dict[str, str], indent: str = "") -> Iterator[str]:
    shown = {name: one_line(value) for name, value in values.items() if value}
    width = max(map(len, shown), default=0)
    return (f"{indent}{name:<{width}}  {value}" for name, value in shown.items())
