"""The lists and tables of errors, outputs, runners and caveats. Cases are in `case_lists`."""

from collections.abc import Iterable, Sequence

from ci_bench.errors import ExitStatus
from ci_bench.judge.outcome import Outcome
from ci_bench.model.comparison import Verdict
from ci_bench.report.document import (
    Block,
    Code,
    CodeBlock,
    Column,
    Either,
    Fold,
    Inline,
    Item,
    Link,
    List,
    Paragraph,
    Style,
    Table,
    Text,
    item,
    joined,
    linked,
    strong,
)
from ci_bench.report.entries import ErrorEntry, FunctionEntry, OutputEntry
from ci_bench.report.merge import Absence
from ci_bench.report.summary import BackendStatus

VERDICT_STYLES: dict[Verdict, Style] = {
    "slower": Style.STRONG | Style.BAD,
    "faster": Style.GOOD,
    "fixed": Style.GOOD,
    "unclear": Style.WARNING,
}
_STATUS_STYLES = {ExitStatus.FINE: Style.GOOD, ExitStatus.REGRESSION: Style.BAD}
_STATUS_ICONS = {Style.GOOD: "✅", Style.BAD: "❌", Style.WARNING: "⚠️"}
_NAMES_IN_THE_OPEN = 2
_LONGEST_NAME = 300


def status_style(status: ExitStatus) -> Style:
    return _STATUS_STYLES.get(status, Style.WARNING)


def outcome_style(outcome: Outcome) -> Style:
    lacks_verdicts = outcome.unjudged and not outcome.status
    return Style.WARNING if lacks_verdicts else status_style(outcome.status)


def status_icon(outcome: Outcome) -> str:
    if outcome.only_waiting and outcome.status is ExitStatus.INFRASTRUCTURE:
        return "⏳"
    return _STATUS_ICONS[outcome_style(outcome)]


def status_table(backends: Iterable[BackendStatus]) -> Table:
    rows: list[list[Inline]] = [
        [
            joined(" on ", [Text(backend.backend), Text(backend.runner)]),
            (f"{status_icon(backend.outcome)} ", Text(backend.summary)),
        ]
        for backend in backends
    ]
    return Table([Column(["Backend"], "left"), Column(["Result"], "left")], rows)


def absence_list(absences: Iterable[Absence]) -> List:
    def line(absence: Absence) -> Inline:
        log = (" ", Link("Log", absence.url)) if absence.url else ()
        return strong(Text(absence.runner)), " ", Text(absence.reason), ".", log

    return List([item(line(absence)) for absence in absences])


def caveat_list(caveats: Iterable[str]) -> List:
    return List([item(Text(caveat)) for caveat in caveats], "bulleted")


def output_list(outputs: Iterable[OutputEntry]) -> List:
    def line(output: OutputEntry) -> Inline:
        change = Text(output.change)
        time: Inline = Either((" (", change, ")"), (", ", strong(change))) if change else ()
        return linked(Code(output.name), output.url), " on ", Text(output.place), time

    return List([item(line(one), Paragraph(Text(one.message), Style.WARNING)) for one in outputs])


def error_list(errors: Iterable[ErrorEntry], *, known: bool = False) -> List:
    """List errors. A terminal gives known ones neither colour nor traceback."""
    return List([_error_item(error, known=known) for error in errors], "quoted")


def _error_item(error: ErrorEntry, *, known: bool) -> Item:
    kind, message = Text(error.kind), Text(error.message)
    details: list[Block] = [CodeBlock(error.details)] if error.details else []
    title = "Last output" if error.kind in ("crash", "timeout") else "Traceback"
    folded = list(details)
    first, rest = error.names[:_NAMES_IN_THE_OPEN], error.names[_NAMES_IN_THE_OPEN:]
    if rest:
        others = names_of(rest, error.cases - len(first), error.urls[len(first) :])
        folded.append(Paragraph(("Also in ", others, ".")))
    names: Inline = Either(
        names_of(error.names, error.cases), names_of(first, error.cases, error.urls)
    )
    at: Inline = (" at ", linked(Text(error.line.text), error.line.url)) if error.line else ()
    line: Inline = joined(" on ", [names if error.names else "", Text(error.place)])
    told = Paragraph((kind, ": ", message), Style.PLAIN if known else Style.BAD)
    return item(
        (line, Either((), (": ", strong(kind))), at),
        Either(
            terminal=[told] if known else [told, *details],
            markdown=[Paragraph(message), Fold(title if details else "Cases", folded)],
        ),
    )


def names_of(names: Sequence[str], total: int, urls: Sequence[str] = ()) -> Inline:
    more = f" and {total - len(names):,} more" if total > len(names) else ""
    addresses = urls or [""] * len(names)
    links = (
        linked(Code(name, _LONGEST_NAME), url) for name, url in zip(names, addresses, strict=False)
    )
    return joined(", ", links), more


def functions_by_file(functions: Sequence[FunctionEntry]) -> list[Inline]:
    files: dict[str, list[str]] = {}
    for one in functions:
        files.setdefault(one.file, []).append(one.function)
    return [(names_of(names, len(names)), " in ", Text(file)) for file, names in files.items()]
