"""Tests whose id is only a place in a list, such as `shape0`, which the library may supply."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Likeness:
    """Of the values that such an id stands for."""

    digest: str
    is_plain: bool
    """Numbers and text alone, so that any difference is one of meaning."""


def ids_with_other_values(head: Mapping[str, Likeness], base: Mapping[str, Likeness]) -> set[str]:
    """By case id. Both sides were listed from head's test files."""
    head_lists, base_lists = _by_test(head), _by_test(base)

    def has_shifted(case_id: str) -> bool:
        new, old = head[case_id], base[case_id]
        news, olds = head_lists[_test_of(case_id)], base_lists[_test_of(case_id)]
        has_moved = new in olds or old in news or len(news) != len(olds)
        return new != old and (new.is_plain or has_moved)

    return set(filter(has_shifted, head.keys() & base.keys()))


def _by_test(side: Mapping[str, Likeness]) -> dict[str, set[Likeness]]:
    lists: dict[str, set[Likeness]] = {}
    for case_id, likeness in side.items():
        lists.setdefault(_test_of(case_id), set()).add(likeness)
    return lists


def _test_of(case_id: str) -> str:
    file, _, title = case_id.partition("::")
    return f"{file}::{title.partition('[')[0]}"
