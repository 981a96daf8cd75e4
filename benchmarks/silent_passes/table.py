"""The scores as a Markdown table, with their totals."""

import re
from collections import Counter
from collections.abc import Sequence

from benchmarks.silent_passes.scenario import Topic
from benchmarks.silent_passes.scoring import Result, Score

Scores = Sequence[tuple[Topic, Score]]


def render(scores: Scores) -> str:
    lines = ["| Topic | Scenario | Result | What the maintainer sees |", "|---|---|---|---|"]
    for topic, one in scores:
        result = f"**{one.result.value}**" if one.is_fault else one.result.value
        if one.is_excused:
            result += f" (a documented limit: {one.scenario.limit})"
        cells = topic.name, one.scenario.name, result, re.sub(r"[\\|<*_]", r"\\\g<0>", one.evidence)
        lines.append(f"| {' | '.join(cells)} |")
    lines.append("")
    for title, harmless in (("Hidden slowdowns", False), ("Harmless changes", True)):
        if chosen := [one for topic, one in scores if topic.harmless == harmless]:
            lines.append(f"- {title} ({len(chosen)}): {_totals(chosen)}.")
    return "\n".join(lines)


def _totals(scores: Sequence[Score]) -> str:
    counts = Counter((one.result, one.is_excused) for one in scores)
    return ", ".join(
        f"{counts[result, excused]} {result.value}{' within documented limits' * excused}"
        for result in Result
        for excused in (False, True)
        if counts[result, excused]
    )
