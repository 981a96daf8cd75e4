"""The lists and tables that the sections of a report are made of, one for each kind of entry."""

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
    Lines,
    Link,
    List,
    Paragraph,
    Phrases,
    Sentence,
    Style,
    Styled,
    Table,
    Text,
    item,
    joined,
    strong,
)
from ci_bench.report.entries import ErrorEntry, FunctionEntry, MeasureEntry, OutputEntry, Why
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
_CAUSES_IN_A_TERMINAL = 3
_NAMES_IN_THE_OPEN = 2
_NAMES_IN_A_GROUP = 10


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
        return Code(output.name), " on ", Text(output.place), time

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
        folded.append(Paragraph(("Also in ", _names(rest, error.cases - len(first)), ".")))
    names: Inline = Either(_names(error.names, error.cases), _names(first, error.cases))
    line: Inline = joined(" on ", [names if error.names else "", Text(error.place)])
    told = Paragraph((kind, ": ", message), Style.PLAIN if known else Style.BAD)
    return item(
        (line, Either((), (": ", strong(kind)))),
        Either(
            terminal=[told] if known else [told, *details],
            markdown=[Paragraph(message), Fold(title if details else "Cases", folded)],
        ),
    )


def _names(names: list[str], total: int) -> Inline:
    more = f" and {total - len(names):,} more" if total > len(names) else ""
    return joined(", ", map(Code, names)), more


def aligned_list(entries: Iterable[MeasureEntry], *, with_place: bool) -> List:
    """List measures for a terminal, with their verdicts and changes in columns."""

    def aligned(entry: MeasureEntry) -> Item:
        alone = entry.judged == "measured"
        style = VERDICT_STYLES.get(entry.judged, Style.PLAIN)
        labels = entry.verdict, (entry.head or "?") if alone else entry.change
        name = Code(entry.name), (" on ", Text(entry.place)) if with_place else ()
        values = " → ".join(filter(None, (entry.base, "" if alone else entry.head)))
        values += f" (95%: {entry.interval})" if entry.interval else ""
        facts = entry.metric, values, entry.compared_with, *_asides(entry), entry.also
        blocks: list[Block] = [
            Paragraph(name, wrap=False),
            Phrases(list(map(Text, facts)), Style.SMALL),
            Paragraph(Text(entry.reason)),
            *(_why(entry.why) if entry.why else ()),
        ]
        return Item(blocks, [Styled(Text(label), style) for label in labels])

    return List(list(map(aligned, entries)), label_aligns=("left", "right"))


def change_list(entries: Iterable[MeasureEntry]) -> List:
    """List changes for a comment, where a table would scroll sideways on a phone."""

    def changed(entry: MeasureEntry) -> Item:
        verdict = strong(joined(" ", [Text(entry.change), Text(entry.verdict)]))
        values = Text(entry.base or "?"), " → ", Text(entry.head or "?"), " on ", Text(entry.place)
        trend = entry.trend and ("recent runs ", Text(entry.trend), " this change")
        return item(
            (verdict, " ", Code(entry.name)),
            Paragraph(Text(entry.metric)),
            Phrases([values, Text(entry.also)]),
            Paragraph(Text(entry.reason)),
            *(_why(entry.why) if entry.why else ()),
            Phrases(_certainty(entry), Style.SMALL),
            Paragraph(joined(" · ", [trend, entry.url and Link("chart", entry.url)]), Style.SMALL),
            *([profile(entry.why)] if entry.why else ()),
        )

    return List(list(map(changed, entries)), "spaced")


def unjudged_list(entries: Iterable[MeasureEntry]) -> List:
    """List what has no verdict. Cases that have no estimate, and the same reason, share an item."""
    groups: dict[object, list[MeasureEntry]] = {}
    for entry in entries:
        alike = entry.verdict, entry.place, entry.metric, entry.reason
        groups.setdefault(id(entry) if entry.change else alike, []).append(entry)

    def listed(group: list[MeasureEntry]) -> Item:
        first = group[0]
        if first.change:
            return change_list(group).items[0]
        names = _names([one.name for one in group[:_NAMES_IN_A_GROUP]], len(group))
        values = "" if group[1:] else " → ".join(filter(None, (first.base, first.head)))
        return item(
            (strong(Text(first.verdict)), " ", names, " on ", Text(first.place)),
            Phrases([Text(first.metric), Text(values)]),
            Paragraph(Text(first.reason)),
        )

    return List(list(map(listed, groups.values())), "spaced")


def functions_by_file(functions: Sequence[FunctionEntry]) -> list[Inline]:
    files: dict[str, list[str]] = {}
    for one in functions:
        files.setdefault(one.file, []).append(one.function)
    return [(_names(names, len(names)), " in ", Text(file)) for file, names in files.items()]


def result_table(entries: Iterable[MeasureEntry]) -> Table:
    def row(entry: MeasureEntry) -> list[Inline]:
        alone = entry.judged == "measured" and entry.head
        values = joined(" → ", map(Text, (entry.base, entry.head))) if entry.head else ()
        case = Lines([Code(entry.name), () if alone else values]), " on ", Text(entry.place)
        small = joined("; ", [*_certainty(entry), *map(Text, (*_asides(entry), entry.also))])
        return [
            Lines([Text(entry.head if alone else entry.verdict), Text(entry.change)]),
            Lines([case, Text(entry.metric), Text(entry.reason), Styled(small, Style.SMALL)]),
        ]

    columns = [Column(["Result"], "left"), Column(["Case"], "left")]
    return Table(columns, list(map(row, entries)))


def profile(why: Why) -> Fold:
    rows: list[list[Inline]] = []
    for cause in why.causes:
        name = joined(" ", [Sentence(cause.title), Sentence(cause.detail)])
        small = joined("; ", map(Text, (cause.calls, cause.time, cause.location)))
        rows.append([Text(cause.share), Lines([name, Styled(small, Style.SMALL)])])
    blocks: list[Block] = []
    if rows:
        blocks.append(Table([Column(["Added"], "right"), Column(["Cause"], "left")], rows))
    if traces := joined(", ", map(Code, why.traces)):
        blocks.append(Paragraph(("Traces for Perfetto: ", traces), Style.SMALL))
    return Fold("Profile", blocks)


def _why(why: Why) -> list[Block]:
    """The summary names the largest cause. A terminal, which has no profile, adds the next few."""
    further = [
        Paragraph(
            (
                "then ",
                joined(", ", map(Text, (f"{one.share} {one.name}", one.calls, one.location))),
            ),
            Style.SMALL,
        )
        for one in why.causes[1:_CAUSES_IN_A_TERMINAL]
    ]
    return [Paragraph(Sentence(why.summary)), Either(further, [])]


def _certainty(entry: MeasureEntry) -> list[Inline]:
    return [entry.interval and Text(f"95% interval {entry.interval}"), Text(entry.compared_with)]


def _asides(entry: MeasureEntry) -> list[str]:
    return [entry.first_call and f"first call {entry.first_call}", entry.memory]
