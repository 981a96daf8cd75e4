"""Which way a number is better: as the user says, as its file or unit says, or else assumed."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ci_bench.importers.refusal import Refusal, quoted
from ci_bench.importers.units import Unit, is_ambiguous, known_unit, normalised, own_unit
from ci_bench.model.record import name_some

NO_DIRECTION = "its unit does not say which way is better"
"""Why a benchmark is skipped, where that holds for all of its values."""


class Directions:
    """Each pattern is a name, or has wildcards. It remembers what it had to assume."""

    def __init__(self, higher: Sequence[str] = (), lower: Sequence[str] = ()) -> None:
        self._patterns = [(one, True) for one in higher] + [(one, False) for one in lower]
        self._used: set[str] = set()
        self._assumed: dict[str, None] = {}
        self._left_out: dict[str, None] = {}

    def chosen(self, *names: str) -> bool | None:
        """Whether higher is better, where a flag says so. The longest pattern wins."""
        fitting = [
            (pattern, higher)
            for pattern, higher in self._patterns
            if any(name == pattern or fnmatchcase(name, pattern) for name in names)
        ]
        self._used.update(pattern for pattern, _ in fitting)
        longest = max((len(pattern) for pattern, _ in fitting), default=0)
        answers = {higher for pattern, higher in fitting if len(pattern) == longest}
        if len(answers) > 1:
            raise Refusal(f"--higher-is-better and --lower-is-better both fit {quoted(names[0])}")
        return answers.pop() if answers else None

    def unit(self, text: str, benchmark: str, stated: bool | None = None) -> Unit | None:
        """Of a benchmark's own value, or None to leave it out. The file gives `stated`."""
        known, higher = known_unit(text), self.chosen(benchmark, text)
        higher = stated if higher is None else higher
        if known and higher in (None, known.higher_is_better):
            return normalised(known)
        if higher is None and is_ambiguous(text):
            self._left_out[f"{quoted(text)} of {quoted(benchmark)}"] = None
            return None
        if higher is None:
            self._assumed[quoted(benchmark)] = None
        return own_unit(text, higher_is_better=bool(higher))

    def assumptions(self) -> list[str]:
        outcomes = {"lower is assumed": self._assumed, "those values are left out": self._left_out}
        return [
            f"the file does not say which way is better for {name_some(names)}, so {outcome}; "
            "--higher-is-better NAME or --lower-is-better NAME settles it"
            for outcome, names in outcomes.items()
            if names
        ]

    def idle_patterns(self) -> list[str]:
        return [
            f"--{'higher' if higher else 'lower'}-is-better {quoted(pattern)} fits nothing whose "
            "direction can be set"
            for pattern, higher in self._patterns
            if pattern not in self._used
        ]
