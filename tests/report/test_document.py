import io

from ci_bench.report.document import (
    Code,
    Either,
    FirstFew,
    Fold,
    Item,
    Link,
    List,
    Paragraph,
    Section,
    Text,
    item,
    strong,
)
from ci_bench.report.markdown import to_markdown
from ci_bench.report.terminal import print_document


def in_a_terminal(*blocks):
    file = io.StringIO()
    print_document(blocks, file)
    return file.getvalue()


def test_a_section_is_written_once_for_both_formats():
    line = (Code("f"), " in ", Text("*a*\n\x07"), ", ", Link(strong("see"), "https://example.com"))
    section = Section("Title", [List([item(line, Paragraph("beneath"))])])
    assert in_a_terminal(section) == "Title\n  f in *a* \\x07, see\n    beneath\n"
    assert to_markdown([section]) == (
        "#### Title\n\n- `f` in &#42;a&#42; &#92;x07, [**see**](https://example.com)<br>beneath"
    )


def test_what_is_empty_is_left_out():
    blocks = [Section("A", [FirstFew(List([]), 3, "rows")]), Fold("B", [Paragraph(Text(""))])]
    assert (in_a_terminal(*blocks), to_markdown(blocks)) == ("", "")


def test_only_markdown_folds_and_shortens():
    few = FirstFew(List([item(Text(letter * 9, limit=5)) for letter in "abc"]), 1, "rows")
    assert in_a_terminal(few).split() == ["a" * 9, "b" * 9, "c" * 9]
    assert to_markdown([few]) == (
        "- aa…aa\n\n<details><summary>2 more rows</summary>\n\n- bb…bb\n- cc…cc\n\n</details>"
    )


def test_labels_line_up_in_a_terminal():
    rows = [("slower", "+5%"), ("same", "+0.1%")]
    line = Paragraph(Either("terminal", "markdown"))
    listed = List([Item([line], labels) for labels in rows], label_aligns=("left", "right"))
    assert in_a_terminal(listed) == "  slower    +5%  terminal\n  same    +0.1%  terminal\n"
    assert to_markdown([listed]) == "- slower +5% markdown\n- same +0.1% markdown"
