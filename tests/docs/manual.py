"""The pages of the manual, and the examples in them."""

import itertools
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
CONTRIBUTING = ROOT / "CONTRIBUTING.md"
FOR_USERS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [*FOR_USERS, CONTRIBUTING]

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@dataclass(frozen=True)
class Example:
    place: str
    language: str
    text: str


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def examples(language=None, pages=PAGES):
    return [
        Example(f"{page.name}:{token.map[0] + 1}", token.info, token.content)
        for page in pages
        for token in _tokens(page)
        if token.type in ("fence", "code_block") and language in (None, token.info)
    ]


def every_example(language, pages=PAGES):
    return pytest.mark.parametrize("example", examples(language, pages), ids=lambda one: one.place)


def inline(page, kind):
    return [one for token in _tokens(page) for one in token.children or [] if one.type == kind]


def anchors(page):
    pairs = itertools.pairwise(_tokens(page))
    titles = [title.content for opening, title in pairs if opening.type == "heading_open"]
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def commands(script):
    """The words of each simple command, without its redirections and variables."""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        for separates, command in itertools.groupby(words, {"&&", "||", "|", ";"}.__contains__):
            if not separates:
                named = itertools.dropwhile(re.compile(r"\w+=").match, command)
                yield list(itertools.takewhile(lambda word: word[0] not in "<>", named))


def calls(script):
    """The arguments of each call of ci-bench."""
    return [words[1:] for words in commands(script) if words and Path(words[0]).name == "ci-bench"]
