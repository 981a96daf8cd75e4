"""A checkout and the interpreter that runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import InfrastructureError
from ci_bench.measure.processes.interpreter import START_TIMEOUT, Interpreter, only_device
from ci_bench.measure.processes.worker import Stopped, Worker, ask_all
from ci_bench.worker import imports as bytecode
from ci_bench.worker.kinds.native.parameters import Sweep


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
