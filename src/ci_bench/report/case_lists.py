"""The lists and the table of cases, for a comment and for a terminal."""

from collections.abc import Iterable, Sequence

from ci_bench.report.cases import CaseEntry, sharing_a_cause
from ci_bench.report.document import (
    Block,
    Code,
    Column,
    Either,
    FirstFew,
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
    joined,
    linked,
    strong,
)
from ci_bench.report.entries import MeasureEntry, Why
from ci_bench.report.listings import VERDICT_STYLES, names_of
from ci_bench.report.wording import counted

_CAUSES_IN_A_TERMINAL = 3
_CASES_OF_A_GROUP = 3
_NAMES_IN_A_GROUP = 10
_MOST_MEASURES = 12
_LONGEST_TEXT = 300
_LONGEST_SUMMARY = 500


def change_list(cases: Sequence[CaseEntry], noun: str = "regression") -> List:
    """List changes for a comment, where a table would scroll sideways on a phone."""

    def shared(group: list[CaseEntry]) -> Item:
        members = List([_change_item(case, explained=False) for case in group])
        why = _explained(group).lead.why
        blocks: list[Block] = [
            Paragraph((strong(counted(len(group), noun)), " in ", _benchmark(group))),
            *_shared_why(group),
            FirstFew(members, _CASES_OF_A_GROUP, "cases"),
            *([profile(why)] if why else ()),
        ]
        return Item(blocks, count=len(group))

    groups = sharing_a_cause(cases)
    return List([shared(one) if one[1:] else _change_item(one[0]) for one in groups], "spaced")


def _change_item(case: CaseEntry, *, explained: bool = True) -> Item:
    lead, why = case.lead, case.lead.why if explained else None
    values = _text(lead.base or "?"), " → ", _text(lead.head or "?"), " on ", _text(lead.place)
    trend = lead.trend and ("recent runs ", _text(lead.trend), " this change")
    blocks: list[Block] = [
        Paragraph((strong(_verdict(lead)), " ", _name(case))),
        Phrases([joined(" ", [_measure(lead), values]), _text(case.figure)]),
        Paragraph(_text(lead.reason)),
        *map(Paragraph, _news(case)),
        Paragraph(Sentence(case.advice)),
        *(_why(why) if why else ()),
        Phrases([*_certainty(lead), *_steady(case)], Style.SMALL),
        Paragraph(joined(" · ", [trend, lead.url and Link("chart", lead.url)]), Style.SMALL),
        *([profile(why)] if why else ()),
    ]
    return Item(blocks)


def unjudged_list(cases: Iterable[CaseEntry]) -> List:
    """List what has no verdict. Cases that have no estimate, and the same reason, share an item."""
    groups: dict[object, list[CaseEntry]] = {}
    for case in cases:
        lead = case.lead
        alike = lead.verdict, lead.place, lead.metric, lead.reason, case.advice
        groups.setdefault(id(case) if lead.change or case.news else alike, []).append(case)

    def listed(group: list[CaseEntry]) -> Item:
        first, named = group[0], group[:_NAMES_IN_A_GROUP]
        lead, alone = first.lead, len(group) == 1
        if lead.change:
            return _change_item(first)
        names = names_of([one.lead.name for one in named], len(group), [one.url for one in named])
        blocks: list[Block] = [
            Paragraph((strong(_text(lead.verdict)), " ", names, " on ", _text(lead.place))),
            Paragraph(joined(" ", [_measure(lead), _values(lead) if alone else ()])),
            Paragraph(_text(lead.reason)),
            *map(Paragraph, _news(first)),
            Paragraph(Sentence(first.advice)),
            Phrases(_steady(first) if alone else [], Style.SMALL),
        ]
        return Item(blocks, count=len(group))

    return List(list(map(listed, groups.values())), "spaced")


def result_table(cases: Iterable[CaseEntry]) -> Table:
    def row(case: CaseEntry) -> list[Inline]:
        lead = case.lead
        alone = lead.judged == "measured" and lead.head
        values = joined(" ", [_measure(lead), _values(lead) if lead.head and not alone else ()])
        name = Lines([_name(case), values]), " on ", _text(lead.place)
        small = Styled(joined("; ", [*_certainty(lead), *_steady(case)]), Style.SMALL)
        return [
            Lines([_text(lead.head if alone else lead.verdict), _text(lead.change)]),
            Lines([name, _text(lead.reason), *_news(case), small]),
        ]

    columns = [Column(["Result"], "left"), Column(["Case"], "left")]
    return Table(columns, list(map(row, cases)))


def aligned_list(cases: Iterable[CaseEntry], *, with_place: bool) -> List:
    """List cases for a terminal, with their verdicts and changes in columns."""
    items = [_aligned_item(case, with_place=with_place) for case in cases]
    return List(items, label_aligns=("left", "right"))


def aligned_changes(cases: Sequence[CaseEntry]) -> List:
    """List slowdowns for a terminal. Those that share a cause stand together, with it beneath."""
    items: list[Item] = []
    for group in sharing_a_cause(cases):
        *first, last = (_aligned_item(case, with_place=True) for case in group)
        items += [*first, Item([*last.blocks, *_shared_why(group)], last.labels)]
    return List(items, label_aligns=("left", "right"))


def _aligned_item(case: CaseEntry, *, with_place: bool) -> Item:
    lead = case.lead
    alone = lead.judged == "measured"
    style = VERDICT_STYLES.get(lead.judged, Style.PLAIN)
    labels = lead.verdict, (lead.head or "?") if alone else _size(lead)
    values = " → ".join(filter(None, (lead.base, "" if alone else lead.head)))
    values += f" (95%: {lead.interval})" if lead.interval else ""
    facts: list[Inline] = [joined(" ", [_measure(lead), Text(values)]), Text(lead.compared_with)]
    blocks: list[Block] = [
        Paragraph((Code(lead.name), (" on ", Text(lead.place)) if with_place else ()), wrap=False),
        Phrases([*facts, Text(case.figure), *map(Text, case.steady)], Style.SMALL),
        Paragraph(Text(lead.reason)),
        *(Paragraph(_one_more(one)) for one in case.news),
        Paragraph(Sentence(case.advice)),
    ]
    return Item(blocks, [Styled(Text(label), style) for label in labels])


def profile(why: Why) -> Fold:
    rows: list[list[Inline]] = []
    for cause in why.causes:
        name = joined(" ", [Sentence(one, _LONGEST_TEXT) for one in (cause.title, cause.detail)])
        line = linked(_text(cause.location), cause.url)
        small = joined("; ", [_text(cause.calls), _text(cause.time), line])
        rows.append([Text(cause.share), Lines([name, Styled(small, Style.SMALL)])])
    blocks: list[Block] = []
    if rows:
        blocks.append(Table([Column(["Added"], "right"), Column(["Cause"], "left")], rows))
    if traces := joined(", ", (Code(one, _LONGEST_TEXT) for one in why.traces[:2])):
        blocks.append(Paragraph(("Traces for Perfetto: ", traces), Style.SMALL))
    return Fold("Profile", blocks)


def _explained(group: Sequence[CaseEntry]) -> CaseEntry:
    return next((case for case in group if case.lead.why), group[0])


def _shared_why(group: Sequence[CaseEntry]) -> list[Block]:
    """The figures are those of one case, so the sentence names it."""
    lead = _explained(group).lead
    if not lead.why:
        return []
    is_on_one = len({case.lead.place for case in group}) == 1
    place: Inline = () if is_on_one else (" on ", _text(lead.place))
    whose: Inline = (
        ("Profiled in ", Code(lead.name, _LONGEST_TEXT), place, ".") if group[1:] else ()
    )
    return _why(lead.why, whose)


def _why(why: Why, whose: Inline = ()) -> list[Block]:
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
    summary: Inline = Sentence(why.summary, _LONGEST_SUMMARY)
    if why.line and why.line.url and f" {why.line.text}." in why.summary:
        before, _, after = why.summary.rpartition(f" {why.line.text}")
        line = Link(_text(why.line.text), why.line.url)
        summary = Sentence(before, _LONGEST_SUMMARY), " ", line, Sentence(after, _LONGEST_TEXT)
    return [Paragraph(joined(" ", [summary, whose])), Either(further, [])]


def _news(case: CaseEntry) -> list[Inline]:
    lines = [_one_more(one) for one in case.news[:_MOST_MEASURES]]
    rest = len(case.news) - len(lines)
    return [*lines, f"and {counted(rest, 'more measure')}"] if rest else lines


def _one_more(entry: MeasureEntry) -> Inline:
    style = VERDICT_STYLES.get(entry.judged, Style.PLAIN) | Style.STRONG
    what = joined(" ", [_text(entry.metric), _values(entry)])
    return joined("; ", [(what, ", ", Styled(_verdict(entry), style)), _text(entry.reason)])


def _steady(case: CaseEntry) -> list[Inline]:
    rest = len(case.steady) - _MOST_MEASURES
    return [*map(_text, case.steady[:_MOST_MEASURES]), f"and {rest:,} more" if rest > 0 else ""]


def _verdict(entry: MeasureEntry) -> Inline:
    return joined(" ", [Text(_size(entry)), Text(entry.verdict)])


def _size(entry: MeasureEntry) -> str:
    """Drop the sign where it would run against that of a time: "-24% worse" reads as better."""
    is_inverted = entry.higher_is_better and entry.judged in ("slower", "faster")
    return entry.change.lstrip("+-") if is_inverted else entry.change


def _measure(entry: MeasureEntry) -> Inline:
    return _text(entry.measure_name)


def _values(entry: MeasureEntry) -> Inline:
    return joined(" → ", map(_text, (entry.base, entry.head)))


def _certainty(entry: MeasureEntry) -> list[Inline]:
    return [entry.interval and Text(f"95% interval {entry.interval}"), _text(entry.compared_with)]


def _name(case: CaseEntry) -> Inline:
    return linked(Code(case.lead.name, _LONGEST_TEXT), case.url)


def _benchmark(group: Sequence[CaseEntry]) -> Inline:
    return linked(Code(group[0].benchmark, _LONGEST_TEXT), group[0].url)


def _text(text: str) -> Text:
    return Text(text, _LONGEST_TEXT)
