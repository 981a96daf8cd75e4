"""What `doctor` found, as plain text, so that it can be pasted."""

from collections.abc import Iterator

from ci_bench.report.wording import change, change_range, duration, one_line
from ci_bench.setup.doctor.diagnosis import BackendDiagnosis, Diagnosis, State, Timing

_REMEDIES: dict[State, str] = {
    "unsound": "run doctor again on the idle machine; if it stays so, report this output as a bug",
    "too noisy": "stop other work on this machine, and run doctor again",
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
            [f"{one.name}: {one.state}", *_aligned(_details(one), "  ")]
            for one in diagnosis.backends
        ),
    ]
    if diagnosis.caveats:
        sections.append(["Caveats", *(f"  - {one_line(one)}" for one in diagnosis.caveats)])
    sections.append(list(_summary(diagnosis)))
    return "\n\n".join("\n".join(section) for section in sections)


def _details(backend: BackendDiagnosis) -> dict[str, str]:
    details = {"with": ", ".join(f"{name} {value}" for name, value in backend.facts.items())}
    if backend.fault:
        details |= {"reason": backend.fault.reason, "fix": backend.fault.remedy}
    elif timing := backend.timing:
        smallest = timing.smallest_slowdown
        details |= {
            "twice the work": _doubling(timing),
            "unchanged code": _unchanged(timing),
            "detects": f"a slowdown of {smallest:.1%}" if smallest else "no slowdown under 100%",
            "fix": _REMEDIES.get(timing.state, ""),
        }
    else:
        details["timing"] = "not tested"
    return details


def _doubling(timing: Timing) -> str:
    ratio, interval = timing.doubled.ratio, timing.doubled.interval
    if ratio is None or interval is None:
        return str(timing.doubled.reason)
    return (
        f"{ratio:.2f} times the time (95%: {interval[0]:.2f} to {interval[1]:.2f}), "
        f"from a call of {duration(timing.seconds)}"
    )


def _unchanged(timing: Timing) -> str:
    found = timing.unchanged
    alarm = f", wrongly called {found.verdict}" if found.verdict in ("slower", "faster") else ""
    return (
        f"{change(found.ratio)} (95%: {change_range(found.interval)}) "
        f"in {timing.pairs} pairs{alarm}"
    )


def _summary(diagnosis: Diagnosis) -> Iterator[str]:
    if not diagnosis.has_git:
        yield "Nothing was timed: install git, which this test and `check` need."
    if any(one.timing for one in diagnosis.backends):
        yield (
            f"Detected means caught nine times in ten, among {diagnosis.assumed_cases} cases, "
            f"at a threshold of {diagnosis.threshold * 100:g}%."
        )
    untimed = any(not (one.fault or one.timing) for one in diagnosis.backends)
    if untimed and diagnosis.has_git:
        yield "To test the timing of a compiled backend, name it with --backend."
    for state, title in _SUMMARIES.items():
        if names := [one.name for one in diagnosis.backends if one.state == state]:
            yield f"{title}: {', '.join(names)}"


def _aligned(values: dict[str, str], indent: str = "") -> Iterator[str]:
    shown = {name: one_line(value) for name, value in values.items() if value}
    width = max(map(len, shown), default=0)
    return (f"{indent}{name:<{width}}  {value}" for name, value in shown.items())
