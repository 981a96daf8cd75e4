"""The workers, one for each side, that serve some cases together."""

import random
from collections.abc import Sequence
from types import TracebackType

from ci_bench.measure.discovery.inventory import import_timeout
from ci_bench.measure.processes.interpreter import START_TIMEOUT
from ci_bench.measure.processes.side import Side
from ci_bench.measure.processes.worker import Stop, Stopped, Worker, ask_all
from ci_bench.measure.timing.case_state import CaseState


class WorkerGroup:
    """Starts its workers when first needed, and again after `dismiss`."""

    def __init__(self, sides: Sequence[Side]) -> None:
        self.sides = sides
        self.workers: dict[Side, Worker] = {}
        self._files: set[str] = set()
        self._stopped = False

    def __enter__(self) -> "WorkerGroup":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self.dismiss()

    @property
    def is_original(self) -> bool:
        """Its first workers are still here, and have finished every visit."""
        return bool(self.workers) and not self._stopped

    def ready_for(self, trial: CaseState) -> list[Worker]:
        """In the order of `sides`, with the trial's backend open and its file imported."""
        settings = self.sides[0].project.settings
        case, load_first = trial.head.case, trial.listing.sets_variables
        tests, timeout = trial.listing.pytest_files, import_timeout(self.sides[0])
        starting = not self.workers
        if starting:
            for side in random.sample(self.sides, len(self.sides)):
                self.workers[side] = side.start_worker(fork=not load_first, tests=bool(tests))
            for worker in self.workers.values():
                worker.answer(START_TIMEOUT)
        workers = [self.workers[side] for side in self.sides]

        def open_backend() -> None:
            target = {"backend": trial.head.backend, "framework": case.framework}
            device_id = 0 if tests else settings.device_id  # Tests see no other.
            ask_all(workers, "open", START_TIMEOUT, **target, device_id=device_id)

        if starting and not load_first:
            open_backend()
        if starting and tests:
            self.sides[0].start_pytest(workers, tests, timeout)
        if case.file not in self._files:
            ask_all(workers, "load", timeout, file=case.file)
            self._files.add(case.file)
        if starting and load_first:
            open_backend()
        return workers

    def recover(self, stopped: Stopped) -> dict[Side, Stop]:
        """Tell which sides stopped. Only a skip leaves workers that can be trusted."""
        self._stopped = True
        stops = {side: stopped.stops[w] for side, w in self.workers.items() if w in stopped.stops}
        if not self._tear_down_quietly() or any(stop.failure for stop in stops.values()):
            self.dismiss()
        return stops

    def dismiss(self) -> None:
        for worker in self.workers.values():
            worker.close()
        self.workers, self._files, self._stopped = {}, set(), True

    def _tear_down_quietly(self) -> bool:
        living = [worker for worker in self.workers.values() if worker.alive]
        try:
            ask_all(living, "finish", self.sides[0].project.settings.timeout)
        except Stopped:
            return False
        return True
