"""Telling a pull request that it weakens its own check."""

from collections.abc import Iterable, Sequence

from ci_bench.judge.rule import Policy
from ci_bench.model.comparison import Row
from ci_bench.model.run import Caveat, Series
from ci_bench.model.wording import caveats_naming

_STRICTNESS = ("ignore", "flag", "match")


def weakening_caveats(rows: Sequence[Row], base: Iterable[Series], policy: Policy) -> list[Caveat]:
    before = {one.key: one for one in base}
    ran_files = {(one.case.file, one.backend) for one in before.values() if one.skipped is None}
    removed, skipped, loosened, unwatched, tolerant = [], [], [], [], []
    for row in rows:
        old = before.get(row.key)
        if row.verdict == "removed":
            removed.append(row.case.title)
        elif row.verdict == "skipped":
            if (old and old.skipped is None) or (row.case.is_whole_file and row.key in ran_files):
                skipped.append(row.case.title)
        elif old:
            was, now = (case.threshold or policy.threshold for case in (old.case, row.case))
            if now > was:
                loosened.append(f"{row.case.title} ({was * 100:g}% to {now * 100:g}%)")
            if _STRICTNESS.index(row.case.output) < _STRICTNESS.index(old.case.output):
                unwatched.append(f"{row.case.benchmark} ({old.case.output} to {row.case.output})")
            if (row.case.tolerance or 0) > (old.case.tolerance or 0):
                tolerant.append(row.case.benchmark)
    return [
        *caveats_naming("policy", "This change removes {}.", removed),
        *caveats_naming("policy", "This change skips {}.", skipped),
        *caveats_naming(
            "policy", "This change loosens the threshold of {}; base's was used.", loosened
        ),
        *caveats_naming("policy", "This change relaxes the output rule of {}.", unwatched),
        *caveats_naming(
            "policy", "This change sets a new tolerance for {}; base's was used.", tolerant
        ),
    ]
