"""The sections of a report, as blocks of a document.

Each section is one function in `SECTIONS`. `_TERMINAL_ORDER` places it in the terminal, and
templates/comment.md.j2 places it in the comment.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TextIO

from ci_bench.report.case_lists import (
    aligned_changes,
    aligned_list,
    change_list,
    result_table,
    unjudged_list,
)
from ci_bench.report.cases import CaseEntry
from ci_bench.report.document import (
    Block,
    Code,
    CodeBlock,
    Either,
    FirstFew,
    Fold,
    Inline,
    Item,
    Link,
    List,
    Paragraph,
    Phrases,
    Section,
    Sentence,
    Style,
    Text,
    item,
    joined,
    strong,
)
from ci_bench.report.listings import (
    absence_list,
    caveat_list,
    error_list,
    functions_by_file,
    outcome_style,
    output_list,
    status_icon,
    status_table,
)
from ci_bench.report.sweep import sweep_of, terminal_sections
from ci_bench.report.terminal import print_document
from ci_bench.report.view import Report
from ci_bench.report.wording import counted, short_commit

_ORDINARY_IN_A_SWEEP = ("oom", "unsupported")
"""The tracebacks of these errors would only push the tables off the screen."""
_FUNCTIONS_IN_THE_OPEN = 3
_FUNCTIONS_IN_A_TERMINAL = 10


@dataclass(frozen=True)
class AcceptLabel:
    """The label of a pull request that accepts its slowdowns."""

    name: str
    added: bool = False
    by: str = ""


@dataclass(frozen=True)
class Contents:
    """What the sections show."""

    shown: Report
    """The report, with its lists cut to what fits."""
    whole: Report
    left_out: int = 0
    label: AcceptLabel | None = None
    details_url: str = ""


def print_terminal(report: Report, file: TextIO) -> None:
    """Print the report. The verdict comes last, where the screen stops scrolling."""
    blocks: list[Block] = []
    if sweep := sweep_of(report):
        blocks += terminal_sections(sweep)
        errors = [
            replace(error, details="") if error.kind in _ORDINARY_IN_A_SWEEP else error
            for error in report.errors
        ]
        report = replace(report, errors=errors, improvements=[], others=[])
    contents = Contents(report, report)
    blocks += (block for name in _TERMINAL_ORDER for block in SECTIONS[name](contents))
    print_document(blocks, file)


def all_fine(report: Report) -> bool:
    """Whether there is no problem anywhere, and everything was judged."""
    return report.outcome.is_green and _backends_are_fine(report)


def _backends_are_fine(report: Report) -> bool:
    """One backend alone can be inconclusive, though its runner is not."""
    return not report.status and all(backend.outcome.is_green for backend in report.backends)


def _headline(contents: Contents) -> list[Block]:
    report = contents.shown
    icon = status_icon(report.outcome)
    if not report.status and contents.whole.outputs:
        icon = "⚠️"
    elif not report.status and not report.compared:
        icon = "⏱️"
    commit, base = (Text(short_commit(commit)) for commit in (report.commit, report.base_commit))
    context: list[Inline] = [
        "with uncommitted changes" if report.dirty else "",
        base and ("against ", base),
    ]
    headline = joined("; ", map(Text, (report.headline, report.beside_headline)))
    terminal: list[Inline] = [headline, joined(" ", [commit and ("at ", commit), *context])]
    markdown = (f"{icon} ", strong(headline), commit and (" · ", joined(" ", [commit, *context])))
    style = Style.STRONG | outcome_style(report.outcome)
    return [Either([Phrases(terminal, style)], [Paragraph(markdown)])]


def _errors(contents: Contents) -> list[Block]:
    report = contents.shown
    title = "New errors" if report.compared and report.counts.new_errors else "Errors"
    return [Section(title, [FirstFew(error_list(report.errors), 4, "errors")])]


def _absences(contents: Contents) -> list[Block]:
    report = contents.shown
    title = "No results yet" if report.outcome.only_waiting else "No results"
    return [Section(title, [FirstFew(absence_list(report.absences), 6, "runners")])]


def _status(contents: Contents) -> list[Block]:
    backends = contents.shown.backends
    lines = [
        Item(
            [Paragraph(Text(backend.summary), outcome_style(backend.outcome))],
            labels=[Text(backend.runner), Text(backend.backend)],
        )
        for backend in backends
    ]
    return [Either([List(lines)], _status_in_short(contents))]


def _status_in_short(contents: Contents) -> list[Block]:
    """Take one line where that says it all, and a table otherwise."""
    backends, total = contents.shown.backends, len(contents.whole.backends)
    if not backends or total == len(contents.whole.absences):
        return []
    if _backends_are_fine(contents.shown) and len(backends) == total:
        by_runner = groupby(sorted(backends, key=lambda one: one.runner), lambda one: one.runner)
        runners = [
            (Text(runner), " (", joined(", ", (Text(one.backend) for one in group)), ")")
            for runner, group in by_runner
        ]
        return [Paragraph(("Ran on ", joined(", ", runners), "."))]
    if total == 1:
        place = Text(backends[0].backend) or "No backend", " on ", Text(backends[0].runner)
        return [Paragraph((place, ": ", Text(backends[0].summary)))]
    return [FirstFew(status_table(backends), 12, "backends")]


def _regressions(contents: Contents) -> list[Block]:
    cases = contents.shown.cases_under("regressions")
    return [Section("Regressions", [_slowdowns(cases, "regression")])]


def _accepted(contents: Contents) -> list[Block]:
    by = (" by ", Text(contents.label.by)) if contents.label and contents.label.by else ()
    title: Inline = ("Accepted", Either(" slowdowns", by))
    cases = contents.shown.cases_under("accepted")
    return [Section(title, [_slowdowns(cases, "accepted slowdown")])]


def _slowdowns(cases: Sequence[CaseEntry], noun: str) -> Block:
    return Either([aligned_changes(cases)], [FirstFew(change_list(cases, noun), 6, f"{noun}s")])


def _outputs(contents: Contents) -> list[Block]:
    listed = FirstFew(output_list(contents.shown.outputs), 4, "changed outputs")
    return [Section("Changed outputs", [listed])]


def _unjudged(contents: Contents) -> list[Block]:
    report = contents.shown
    omissions, cases = caveat_list(report.omissions), report.cases_under("unjudged")
    together = List([*omissions.items, *unjudged_list(cases).items], "spaced")
    terminal = [aligned_list(cases, with_place=True), omissions]
    return [Section("Not judged", [Either(terminal, [FirstFew(together, 10, "not judged")])])]


def _not_benchmarked(contents: Contents) -> list[Block]:
    functions, total = contents.shown.not_benchmarked, len(contents.whole.not_benchmarked)
    if not functions:
        return []
    # A case that fails may have run one of them, but what it ran is not recorded.
    subject = "no working benchmark" if contents.whole.counts.new_errors else "no benchmark"
    title = f"{counted(total, 'changed function')} that {subject} runs"

    def sentence(shown: int) -> Paragraph:
        named = functions[:shown]
        rest = f"; and {total - len(named):,} more" if total > len(named) else ""
        return Paragraph((title, ": ", joined("; ", functions_by_file(named)), rest, "."))

    markdown: Block = sentence(_FUNCTIONS_IN_THE_OPEN)
    if total > _FUNCTIONS_IN_THE_OPEN:
        markdown = Fold(title, [List(list(map(item, functions_by_file(functions))))])
    return [Either([Section("Not benchmarked", [sentence(_FUNCTIONS_IN_A_TERMINAL)])], [markdown])]


def _caveats(contents: Contents) -> list[Block]:
    return [Section("Caveats", [FirstFew(caveat_list(contents.shown.warnings), 5, "caveats")])]


def _reproduce(contents: Contents) -> list[Block]:
    commands = contents.shown.commands
    return [Section("Reproduce", [CodeBlock("\n".join(commands), "sh")])] if commands else []


def _how_to_accept(contents: Contents) -> list[Block]:
    label = contents.label
    advice: Inline
    if not contents.shown.counts.regressions:
        return []
    if label and label.added:
        advice = (
            "The label ",
            Code(label.name),
            " covers only what this comment showed when it was added. These regressions are new"
            " or worse: to accept them, remove the label and add it again.",
        )
    elif label:
        advice = ("Add the label ", Code(label.name), ". Nothing is measured again.")
    else:
        advice = (
            "Merging makes this the new base. To tolerate more, raise ",
            Sentence(contents.shown.thresholds),
            " on the base branch.",
        )
    return [Paragraph((strong("Intended?"), " ", advice))]


def _improvements(contents: Contents) -> list[Block]:
    title = f"Improvements ({len(contents.whole.cases['improvements']):,})"
    return [Fold(title, [change_list(contents.shown.cases_under("improvements"), "improvement")])]


def _known_errors(contents: Contents) -> list[Block]:
    report = contents.shown
    why = ", which base has too" if report.compared else ""
    title: Inline = ("Known errors", Either("", f"{why} ({report.counts.known_errors:,})"))
    return [Fold(title, [error_list(report.known_errors, known=True)])]


def _others(contents: Contents) -> list[Block]:
    report, whole = contents.shown, contents.whole
    cases, total = report.cases_under("others"), len(whole.cases["others"])
    if not cases:
        return []
    if not report.compared:
        return [FirstFew(result_table(cases), 20, "results")]
    title = f"{'All' if total == len(whole.rows) else 'Other'} results ({total:,})"
    not_shown_above = _backends_are_fine(report) and report.backends[1:]
    statuses = [status_table(report.backends)] if not_shown_above else []
    return [Fold(title, [*statuses, result_table(cases), *_durations(contents)])]


def _durations(contents: Contents) -> list[Block]:
    said = contents.shown.durations
    return [Paragraph(Text(" ".join(said)), Style.SMALL)] if said else []


def _results_by_place(contents: Contents) -> list[Block]:
    report = contents.shown
    cases = report.cases_under("improvements") + report.cases_under("others")
    cases.sort(key=lambda one: one.lead.place)
    return [
        Section(Text(place), [aligned_list(group, with_place=False)])
        for place, group in groupby(cases, lambda one: one.lead.place)
    ]


def _footer(contents: Contents) -> list[Block]:
    report, whole, url = contents.shown, contents.whole, contents.details_url
    if not contents.left_out:
        wanted = url and not all_fine(report)
        return [Paragraph(Link("Full report", url), Style.SMALL)] if wanted else []
    regressions = len(whole.cases["regressions"]) - len(report.cases_under("regressions"))
    errors = len(whole.errors) - len(report.errors)
    grave = f" (regressions: {regressions:,}, errors: {errors:,})" if regressions or errors else ""
    rest: Inline = (Code("ci-bench report"), " prints them all.")
    if url:
        rest = ("See ", Link("the full report", url), ".")
    return [Paragraph((f"Left out for lack of room: {contents.left_out:,} more{grave}. ", rest))]


SECTIONS: dict[str, Callable[[Contents], list[Block]]] = {
    "headline": _headline,
    "errors": _errors,
    "absences": _absences,
    "status": _status,
    "regressions": _regressions,
    "accepted": _accepted,
    "outputs": _outputs,
    "unjudged": _unjudged,
    "not_benchmarked": _not_benchmarked,
    "caveats": _caveats,
    "reproduce": _reproduce,
    "how_to_accept": _how_to_accept,
    "improvements": _improvements,
    "known_errors": _known_errors,
    "others": _others,
    "results_by_place": _results_by_place,
    "durations": _durations,
    "footer": _footer,
}
_TERMINAL_ORDER = (
    *("results_by_place", "known_errors", "errors", "accepted", "regressions", "outputs"),
    *("unjudged", "not_benchmarked", "caveats", "reproduce", "durations", "status", "headline"),
)
