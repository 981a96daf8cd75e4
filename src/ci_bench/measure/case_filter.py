"""What `-k` selects.

A pattern is first taken as it is typed: as text that an id holds, or as a whole id. Only if no case
matches it so is it read as pytest reads it, in any letter case and with `and`, `or` and `not`. That
order keeps every id usable as a pattern, whatever words and brackets its parameters hold.
"""

import difflib
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from ci_bench.model.record import name_some
from ci_bench.model.run import Case

MAX_NESTING = 50

_WITH_FILE = re.compile(r"\.\w+::")
_OPERATORS = ("or", "and")  # The loosest comes first.
_SUGGESTIONS = 3


class _Operation(NamedTuple):
    operator: str
    operands: tuple["_Expression", ...]


_Expression = _Operation | str


@dataclass(frozen=True)
class CaseFilter:
    """Several patterns, of which a case must match one. With none, every case matches."""

    patterns: Sequence[str] = ()
    as_typed: frozenset[str] = frozenset()
    """The patterns that some case matches as they are typed, which have no other reading."""

    def fitted_to(self, cases: Collection[Case]) -> "CaseFilter":
        """Settle the reading of each pattern. Until then, a case may match it in either."""
        ids = [case.id for case in cases if not case.is_whole_file]
        found = (one for one in self.patterns if any(matches_pattern(one, key) for key in ids))
        return replace(self, as_typed=frozenset(found))

    def matches(self, case: Case) -> bool:
        """A file that could not be read matches if any of its unknown cases might."""
        return not self.patterns or any(self._matches(one, case) for one in self.patterns)

    def advice(self, cases: Collection[Case]) -> str:
        """Say what the user may have meant, given that none of the cases matches."""
        for pattern in self.patterns:
            if re.search(r"(^|[\s(])(and|or|not)($|[\s)])|^\s*\(", pattern, re.IGNORECASE):
                try:
                    _Parser(pattern).parse()
                except SyntaxError as error:
                    return f"-k {pattern!r} is no expression, since {error.msg}"
        cases = [case for case in cases if not case.is_stand_in]
        words = (word for one in self.patterns for word in _words_in(_read(one)))
        unmatched = (word for word in words if not any(_holds(word, case) for case in cases))
        if near := [name for word in unmatched for name in _nearest(word, cases)]:
            return f"did you mean {' or '.join(list(dict.fromkeys(near))[:_SUGGESTIONS])}?"
        names = name_some((case.benchmark for case in cases), shown=8)
        return names and f"the benchmarks are {names}"

    def _matches(self, pattern: str, case: Case) -> bool:
        if pattern in self.as_typed:
            if case.is_whole_file:
                return not _names_another_file(pattern, case.file)
            return matches_pattern(pattern, case.id)
        is_typed = not case.is_whole_file and matches_pattern(pattern, case.id)
        return is_typed or _value(_read(pattern), case) is not False


def matches_pattern(pattern: str, case_id: str) -> bool:
    """Match a pattern as it is typed."""
    if _WITH_FILE.search(pattern) and case_id.startswith(pattern):
        # A whole id does not also match the longer names that start with it.
        following = case_id[len(pattern) :][:1]
        return pattern.endswith("::") or "[" in pattern or following in ("", "[", "(", ":")
    return pattern in case_id


def _names_another_file(word: str, file: str) -> bool:
    named = word.partition("::")[0]
    return bool(_WITH_FILE.search(word)) and not f"{file}::".endswith(f"{named}::")


def _holds(word: str, case: Case) -> bool | None:
    """Match one word as pytest would. Return None where the file's cases are unknown."""
    if _WITH_FILE.search(word):
        # It stays exact, so that a command which repeats a case never runs a namesake instead.
        if case.is_whole_file:
            return False if _names_another_file(word, case.file) else None
        return matches_pattern(word, case.id)
    is_held = any(word.casefold() in name.casefold() for name in (case.id, *case.tags))
    return is_held or (None if case.is_whole_file else False)


def _value(expression: _Expression, case: Case) -> bool | None:
    """Evaluate with three values, of which None stands for unknown."""
    if isinstance(expression, str):
        return _holds(expression, case)
    values = [_value(operand, case) for operand in expression.operands]
    if expression.operator == "not":
        return None if values[0] is None else not values[0]
    decisive = expression.operator == "or"
    if decisive in values:
        return decisive
    return None if None in values else not decisive


@functools.lru_cache(maxsize=1024)
def _read(pattern: str) -> _Expression:
    """Read a pattern as an expression, or else as one text, such as `(2, 3)` or `my kernel`."""
    try:
        return _Parser(pattern).parse()
    except SyntaxError:
        return pattern.strip()


class _Parser:
    """Parses pytest's grammar. pytest is no dependency, and refuses the `=` and `,` of our ids."""

    def __init__(self, pattern: str) -> None:
        self._tokens = [*_tokens(pattern)][::-1]

    def parse(self) -> _Expression:
        expression = self._joined(_OPERATORS, 0)
        if self._tokens:
            token = self._tokens[-1]
            missing = "a ( is missing" if token == ")" else "'and' or 'or' is missing"
            raise SyntaxError(f"{missing} before {token!r}")
        return expression

    def _joined(self, operators: Sequence[str], depth: int) -> _Expression:
        if not operators:
            return self._operand(depth)
        operands = [self._joined(operators[1:], depth)]
        while self._takes(operators[0]):
            operands.append(self._joined(operators[1:], depth))
        return _Operation(operators[0], tuple(operands)) if operands[1:] else operands[0]

    def _operand(self, depth: int) -> _Expression:
        if depth > MAX_NESTING:
            raise SyntaxError(f"it is nested over {MAX_NESTING} deep")
        if self._takes("not"):
            return _Operation("not", (self._operand(depth + 1),))
        if self._takes("("):
            inner = self._joined(_OPERATORS, depth + 1)
            if not self._takes(")"):
                raise SyntaxError("a ) is missing")
            return inner
        if not self._tokens or self._tokens[-1].lower() in (*_OPERATORS, ")"):
            place = f"before {self._tokens[-1]!r}" if self._tokens else "at its end"
            raise SyntaxError(f"a name is missing {place}")
        return self._tokens.pop()

    def _takes(self, token: str) -> bool:
        is_next = bool(self._tokens) and self._tokens[-1].lower() == token
        if is_next:
            self._tokens.pop()
        return is_next


def _tokens(pattern: str) -> Iterator[str]:
    """Split at spaces and parentheses, except inside the square brackets of a case's parameters."""
    opened: list[int] = []
    bracketed: set[int] = set()
    for index, character in enumerate(pattern):
        if character == "[":
            opened.append(index)
        elif character == "]" and opened:
            bracketed.update(range(opened.pop(), index))
    masked = "".join("_" if index in bracketed else one for index, one in enumerate(pattern))
    return (pattern[slice(*token.span())] for token in re.finditer(r"[()]|[^\s()]+", masked))


def _words_in(expression: _Expression) -> Iterator[str]:
    if isinstance(expression, str):
        yield expression
    else:
        for operand in expression.operands:
            yield from _words_in(operand)


def _nearest(word: str, cases: Collection[Case]) -> list[str]:
    """Find the names that are most like the word, or that have a part which is."""
    names_by_spelling: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(name for case in cases for name in _names_like(word, case)):
        for spelling in {name, *re.split(r"[\W_]+", name)}:
            names_by_spelling[spelling.casefold()].append(name)
    close = difflib.get_close_matches(word.casefold(), names_by_spelling, _SUGGESTIONS, cutoff=0.7)
    return [name for spelling in close for name in names_by_spelling[spelling]]


def _names_like(word: str, case: Case) -> list[str]:
    """List the case's names that have the same form as the word."""
    if _WITH_FILE.search(word):
        return [case.id if "[" in word else case.id.partition("[")[0]]
    if "[" in word:
        return [case.title]
    parameters = case.title.partition("[")[2].removesuffix("]")
    pairs = re.findall(r"\w+=[^,]*", parameters) or parameters.split("-")
    return [case.benchmark, *case.tags, PurePosixPath(case.file).stem, *pairs]
