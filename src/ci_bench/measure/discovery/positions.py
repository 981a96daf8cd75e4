"""Tests whose id is only a place in a list, such as `shape0`, which the library may supply."""

import re
from collections import Counter
from collections.abc import Iterable

from ci_bench.results.run import Case

ADVICE = "its id stands for other values there, so give parametrize ids"


def ids_with_other_values(on_head: Iterable[Case], on_base: Iterable[Case]) -> set[str]:
    """Both were listed from head's test files."""
    head, base = ({case.id: case for case in side} for side in (on_head, on_base))
    counts = [Counter(map(_test_of, side.values())) for side in (head, base)]

    def differs(case: Case) -> bool:
        before, test = base[case.id].params, _test_of(case)
        return any(
            before.get(name) != label
            # A value without a label of its own can be told only by the length of its list.
            or (case.id == f"{test}[{label}]" and counts[0][test] != counts[1][test])
            for name, label in case.params.items()
            if re.search(rf"[\[-]({re.escape(name)}|<lambda>)\d+[\]-]", case.title)
        )

    return {case_id for case_id in head.keys() & base.keys() if differs(head[case_id])}


def _test_of(case: Case) -> str:
    return f"{case.file}::{case.title.partition('[')[0]}"
