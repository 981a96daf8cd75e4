"""A comment as its reader gets it, after GitHub's own Markdown parser."""

import io
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options

from ci_bench.report.comment import render_markdown
from ci_bench.report.sections import print_terminal
from ci_bench.report.view import build_report


class Page(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.links, self.comments, self.blocks = [], [], [], []
        self.text = self.visible = ""
        self.prose = []
        """The pieces outside code, where GitHub looks for mentions, references and emoji."""
        self._open = []
        options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options))
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name == "href"]
        if tag == "br":
            self.handle_data("\n")
        else:
            self._open.append(tag)

    def handle_endtag(self, tag):
        if tag != "br":
            assert self._open.pop() == tag

    def handle_comment(self, data):
        self.comments.append(data)

    def handle_data(self, data):
        shown = data.replace("\u200b", "")
        self.text += shown
        if self._open.count("details") == self._open.count("summary"):
            self.visible += shown
        if "pre" in self._open:
            self.blocks.append(data)
        elif "code" not in self._open:
            self.prose.append(data)


def comment(*results, **options):
    return render_markdown(build_report(results), **options)


def terminal(*results):
    file = io.StringIO()
    print_terminal(build_report(results), file)
    return file.getvalue()
