"""A search's progress: a lasting line for each comparison."""

import sys

from ci_bench.measure.progress import Progress


class SearchProgress(Progress):
    def start_pass(self, number: int, open_cases: int, cases: int) -> None:
        """Passes are too many to tell of; the line goes on naming the two commits."""

    def start_case(self, title: str, backend: str) -> None:
        self.still_waiting()

    def conclude(self, finding: str) -> None:
        """Unlike an activity, it stays on the terminal."""
        self.announce(finding)
        if sys.stderr.isatty():
            print(file=sys.stderr, flush=True)
