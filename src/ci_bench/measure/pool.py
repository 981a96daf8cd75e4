"""The pool that starts and ends every worker."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from ci_bench.config.project import Project
from ci_bench.errors import InfrastructureError
from ci_bench.measure.interpreter import START_TIMEOUT, Interpreter, only_device
from ci_bench.measure.worker import Stop, Stopped, Worker, ask_all
from ci_bench.worker import imports as bytecode
from ci_bench.worker.parameters import Sweep

if TYPE_CHECKING:
    from ci_bench.measure.case_state import CaseState


@dataclass(frozen=True, eq=False)
class Side:
    root: Path
    interpreter: Interpreter
    project: Project
    compile_cache: Path
    """Kept between its workers, and never shared with the other side."""
    on_wait: Callable[[], None]
    sweep: Sweep = field(default_factory=dict)

    def start_worker(self, *, fork: bool = True, tests: bool = False) -> Worker:
        """The caller collects the answer to `enter`, so that two workers can start together."""
        project = self.project
        env = {"TORCHINDUCTOR_CACHE_DIR": str(self.compile_cache)}
        env[bytecode.FOLDER_VARIABLE] = str(self.compile_cache / "bytecode")
        if self.root != project.root:
            # torch builds extensions by name, so the two sides would load each other's.
            env["TORCH_EXTENSIONS_DIR"] = str(self.root.with_name(f"{self.root.name}.extensions"))
        if tests and "device_id" in project.settings.model_fields_set:
            env |= only_device(project.settings.device_id)
        worker = Worker(self.interpreter, self.root, fork=fork, on_wait=self.on_wait)
        worker.send(
            "enter",
            root=str(self.root),
            home=project.relative(project.home),
            import_paths=project.import_folders,
            working_tree=str(project.root),
            env=env,
            sweep=self.sweep,
            runs_tests=tests,
        )
        return worker

    def start_ready_worker(self, *, fork: bool = True, tests: bool = False) -> Worker:
        worker = self.start_worker(fork=fork, tests=tests)
        try:
            worker.answer(START_TIMEOUT)
        except Stopped as stopped:
            worker.close()
            failure = stopped.stop.failure
            cause = failure and f"{failure.message} {failure.details[-200:]}".strip()
            raise InfrastructureError(f"cannot start a worker: {cause}") from stopped
        return worker

    def start_pytest(self, workers: list[Worker], files: Sequence[str], timeout: float) -> None:
        """In workers that were started for `tests`, of this side or the other. Raises Stopped."""
        arguments, scratch = self.project.settings.pytest_args, str(self.compile_cache.parent)
        ask_all(workers, "start_pytest", timeout, files=files, arguments=arguments, scratch=scratch)
        for worker in workers:
            worker.teardown_timeout = timeout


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

    def ready_for(self, trial: "CaseState") -> list[Worker]:
        """In the order of `sides`, with the trial's backend open and its file imported."""
        from ci_bench.measure.listing import import_timeout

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
